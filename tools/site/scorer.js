// Ranks search results. The weights are Sphinx's own; `score` puts the manual before the API and the changelog.
var Scorer = {
  score: ([page, , , kind, score]) =>
    /parameter/.test(kind) ? -100 : /^(api\/|CHANGELOG)/.test(page) ? score - 4 : score,
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
