/** Set on every response, so that the CLI can distinguish modfleet from another program on the default port. */
export const PRODUCT_HEADER = { name: 'x-powered-by', value: 'modfleet' } as const;
