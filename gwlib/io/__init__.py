"""Read catalogues of sources, export posterior samples, and draw corner plots.

`catalogue.read_catalogue` runs these steps in order. book/formats.md states every rule.

    tables       Parse a file into headings and cells.
    conventions  Detect the code that wrote it, which decides what an ambiguous heading means.
    columns      Look up each heading in `names`, and convert its cells to gwlib's units.
    unread       Refuse the table if an unread column may hold a missing quantity.
    rows         Group the rows that fill the same columns.
    reconcile    Build each group's `Source`, and check redundant values against it. It converts
                 the spins with `spins` and `tilted_spins`.
"""
