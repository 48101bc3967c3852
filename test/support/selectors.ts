// Label selectors on which the service, the chart and the API server must agree.

export const LABELS = { team: 'data', 'example.com/rank': '5', blank: '' };

/** Each with whether it matches LABELS. */
export const SELECTORS: [string, boolean][] = [
  ['team', true],
  ['constructor', false],
  ['! team', false],
  ['!tier', true],
  ['team = data', true],
  ['team==web', false],
  ['team!=data', false],
  ['tier!=gold', true],
  ['blank=', true],
  ['tier=', false],
  ['team in (web, data)', true],
  ['tier in(gold)', false],
  ['team notin (web,data)', false],
  ['tier notin (gold), team', true],
  ['team in (web,data),tier', false],
  ['example.com/rank>4', true],
  ['example.com/rank<5', false],
  ['team>1', false],
];

/** Each with its cause. */
export const NOT_SELECTORS: [string, RegExp][] = [
  ['team: data', /requirement 1 is not of the form/],
  ['team,', /requirement 2 is not of the form/],
  ['team in data', /not of the form/],
  ['team in (data', /not of the form/],
  ['!team=data', /not of the form/],
  ['team-*', /has a key/],
  ['a/b/c', /has a key/],
  ['team="data"', /has a value/],
  ['team in (a b)', /has a value/],
  ['rank>high', /whole number/],
];
