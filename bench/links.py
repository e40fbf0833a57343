"""Training over thin and flaky links, with fast and slow machines together."""

from bench import crowds, rivals, table, traffic

ROWS = traffic.ROWS | table.ROWS | crowds.ROWS | rivals.ROWS
