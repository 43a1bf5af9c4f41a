"""The statements, in the paper's order."""

from mixjax._paper import bridge, definitions, margins, ordinary, speeds

STATEMENTS = (
    ordinary.definition_1,
    ordinary.aggregating,
    definitions.definition_2,
    definitions.proposition_1,
    definitions.example_1,
    definitions.theorem_2,
    definitions.corollary_3,
    definitions.corollary_4,
    ordinary.theorem_5,
    ordinary.lemma_6,
    ordinary.lemma_7,
    ordinary.example_2,
    margins.margin_condition,
    margins.remark_1,
    margins.theorem_8,
    margins.kappa_estimate,
    margins.counterexample,
    margins.corollary_9,
    speeds.equation_9,
    speeds.example_3,
    margins.lemma_10,
    margins.lemma_11,
    bridge.bridge,
)
