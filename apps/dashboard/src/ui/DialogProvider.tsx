import { createContext, use, useState, type ReactNode } from 'react';

const DialogContext = createContext<(dialog: ReactNode) => void>(() => {});

/** Returns a function that shows a dialog, or with null removes it. */
export const useSetDialog = (): ((dialog: ReactNode) => void) => use(DialogContext);

/** Renders the dialog outside the card or row of its button, which a live update can move or unmount. */
export function DialogProvider({ children }: { children: ReactNode }): ReactNode {
  const [dialog, setDialog] = useState<ReactNode>();
  return (
    <DialogContext value={setDialog}>
      {children}
      {dialog}
    </DialogContext>
  );
}
