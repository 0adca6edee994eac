"""From CoNLL-U treebanks to task folders."""
