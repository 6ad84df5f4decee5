import * as fc from 'fast-check';
import { buildPolicy } from '#simulator/objects.js';
import { formatIssue } from '../validation/field.js';
import { validatePolicy } from '../validation/policy.js';
import { DEFAULT_RULES } from '../validation/report.js';
import { evaluateGate } from './measurement.js';
import { QueryTemplate } from './query.js';

const GATE = { name: 'errors', query: 'sum(errors{cluster="$CLUSTER"})', max: 0 };

function listIssues(spec, rules = DEFAULT_RULES) {
  const { errors, warnings } = validatePolicy(buildPolicy('gpu', spec), { rules });
  return { errors: errors.map(formatIssue), warnings: warnings.map(formatIssue) };
}
const listGateIssues = (fields, rules?) => listIssues({ rollout: { analysis: [{ ...GATE, ...fields }] } }, rules);

describe('the validation of rollout.analysis', () => {
  test.each([
    'sum(rate(xid_errors_total{cluster="$CLUSTER"}[5m]))',
    "max(temperature{site=~'$CLUSTER-.*', \"k8s.cluster\"!='$CLUSTER'}) # a comment with $CLUSTER",
    'sum(errors{cluster="$CLUSTER", path=~`\\d+`}) or vector(0)',
  ])('accepts %s', (query) => expect(listGateIssues({ query })).toEqual({ errors: [], warnings: [] }));

  test.each([
    ['', 'it ends unexpectedly'],
    ['sum(errors{cluster="$CLUSTER"}', 'it ends unexpectedly'],
    ['errors) or (vector(0)', 'syntax error at position 7'],
    ['summ(errors)', 'syntax error at position 5'],
    ['errors{cluster=$CLUSTER}', '$CLUSTER is allowed only in a label matcher'],
    ['errors{cluster=`$CLUSTER`}', '$CLUSTER is allowed only in a label matcher'],
    ['errors{"$CLUSTER"="a"}', '$CLUSTER is allowed only in a label matcher'],
    ['label_replace(errors, "a", "$CLUSTER", "", "")', '$CLUSTER is allowed only in a label matcher'],
    ['errors{cluster="\\$CLUSTER"}', 'has an invalid escape sequence'],
    ['errors{cluster="$CLUSTER"}[5m]', 'must be an instant vector'],
    ['0', 'must be an instant vector'],
    ['a'.repeat(2001), 'has 2001 characters, and the limit is 2000'],
    ['('.repeat(2000), 'is not a valid PromQL query'],
  ])('rejects query %#, and names the field', (query, cause) => {
    const [error, ...otherErrors] = listGateIssues({ query }).errors;
    expect(error).toMatch(/^spec\.rollout\.analysis\[0\]\.query: /);
    expect([error, otherErrors]).toEqual([expect.stringContaining(cause), []]);
  });

  test.each([
    [{ max: undefined }, 'spec.rollout.analysis[0]: needs min, max or both'],
    [{ max: '0' }, 'spec.rollout.analysis[0].max: must be a number, not "0"'],
    [{ max: NaN }, 'spec.rollout.analysis[0].max: must be a number, not NaN'],
    [{ min: 1 }, 'spec.rollout.analysis[0].min: is 1, which is greater than max, 0'],
    [{ name: undefined }, 'spec.rollout.analysis[0].name: is required'],
  ])('rejects %j', (fields, error) => expect(listGateIssues(fields).errors).toEqual([error]));

  test('rejects duplicate names, and too many gates', () => {
    expect(listIssues({ rollout: { analysis: [GATE, GATE] } }).errors).toEqual([expect.stringContaining('twice')]);
    expect(listIssues({ rollout: { analysis: Array(11).fill(GATE) } }).errors).toEqual([
      'spec.rollout.analysis: has 11 entries, and the limit is 10',
    ]);
  });

  test('warns of a query for the whole fleet, and of a service with no Prometheus', () => {
    expect(listGateIssues({ query: 'sum(errors)' }).warnings).toEqual([
      expect.stringContaining('does not use $CLUSTER'),
    ]);
    expect(listGateIssues({}, { ...DEFAULT_RULES, hasPrometheus: false }).warnings).toEqual([
      expect.stringContaining('MODFLEET_PROMETHEUS_URL is not set'),
    ]);
  });
});

describe('the validation of pins', () => {
  test('requires a valid selector, and warns of an empty one', () => {
    expect(listIssues({ pins: [{ reason: 'certified' }, { selector: { customer: 'acme' } }] }).errors).toEqual([
      'spec.pins[0].selector: is required',
      'spec.pins[1].selector.customer: is not a known field',
    ]);
    expect(listIssues({ pins: [{ selector: {} }] })).toEqual({
      errors: [],
      warnings: ['spec.pins[0].selector: is empty, so it pins every cluster'],
    });
  });
});

describe('evaluateGate', () => {
  test.each([
    [{ max: 0 }, [0], 'Passed', 0, 'measured 0'],
    [{ max: 1 }, [0, 3, 2, NaN], 'Failed', 3, 'measured 3, above max 1'],
    [{ min: 1, max: 10 }, [5, 2], 'Passed', 2, 'measured 2'],
    [{ min: 1 }, [5, 1 / 3], 'Failed', 1 / 3, 'measured 0.333333, below min 1'],
    [{ max: 0 }, [Infinity], 'Failed', null, 'measured Infinity, above max 0'],
    [{ max: 0 }, [], 'Unknown', null, 'has no value: the query returned no data'],
    [{ max: 0 }, [0, NaN], 'Unknown', null, 'has no value: the query returned NaN'],
  ])('with %j, %j is %s', (limits, values, outcome, value, message) =>
    expect(evaluateGate({ name: 'errors', query: '', ...limits }, values)).toEqual({
      gate: 'errors',
      outcome,
      value,
      message: `Metric gate errors ${message}`,
    }),
  );

  test('passes only if there is a value, and every value is within the limits', () =>
    fc.assert(
      fc.property(fc.array(fc.double(), { maxLength: 3 }), fc.integer(), (values, max) => {
        const isPassed = evaluateGate({ ...GATE, max }, values).outcome === 'Passed';
        expect(isPassed).toBe(values.length > 0 && values.every((value) => value <= max));
      }),
      { seed: 1 },
    ));
});

describe('QueryTemplate', () => {
  test('renders the same query outside its strings, for any cluster name', () => {
    const template = new QueryTemplate(`a{b="$CLUSTER"} + c{d=~'$CLUSTER'}`);
    const removeStrings = (query) => query.replace(/"[^"]*"|'[^']*'/g, '""');
    const nameArbitrary = fc.string({ unit: fc.constantFrom(...'"\'\\\n`$&{}()#a.') });
    return fc.assert(
      fc.property(nameArbitrary, (cluster) =>
        expect(removeStrings(template.renderBatch([cluster]))).toBe(removeStrings(template.renderBatch(['c1']))),
      ),
      { seed: 1 },
    );
  });
});
