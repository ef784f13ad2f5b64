"""From users' data to the columns of a regression, and to the summary of its rows.

A table goes once through each step:

1. `terms.parser` turns the formula into `ModelTerms`.
2. `batches` reads the columns that they use, and drops incomplete rows.
3. `survey` learns the levels of categories and groups, and the state of bases and smooths.
4. `term_design` codes each batch as dense columns and group terms.
5. `one_pass` and `group_sums` reduce those to a `Summary`.

`sources` starts this, and `table_design` runs it. Plain arrays (`inputs`) take only the last step.
"""
