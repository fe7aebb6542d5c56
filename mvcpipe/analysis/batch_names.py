"""Recognises batch covariates by their column names."""

import re

from mvcpipe.io.libraries.naming import SOURCE_COLUMN

_BATCH_TERMS = (
    r"batch(es)?|donors?|patient|subject|individual|participant|mouse|animal|sample|specimen|orig ident|"
    r"library|lane|run|plate|chip|slide|flow ?cell|channel|pool|rep(licate)?|experiment|operator|"
    r"(tissue )?source site|tss|site|cent(er|re)|hospital|institut(e|ion)|lab(oratory)?|study|data ?set|"
    r"cohort|platform|tech(nology)?|chemistry|protocol|kit|instrument|machine|scanner|sequencer|date"
)
_AFFIXES = r"ids?|name|no|num(ber)?|code|\d+|of|seq(uencing)?|processing|collection|prep|technical|10x|gem"
_BATCH_NAME_PATTERN = re.compile(rf"(({_AFFIXES}) ?)*({_BATCH_TERMS})( ?({_BATCH_TERMS}|{_AFFIXES}))*")
_BIOLOGICAL_TERM_PATTERN = re.compile(r"type|class|label|cluster|leiden|louvain|annot|correct|state")


def is_batch_name(column_name: str) -> bool:
    """True for 'donor_id' and 'seqBatch'; false for 'donor_age', 'sample_type' and 'tumor_site'."""
    unprefixed_name = column_name.rpartition(":")[2]  # MuData writes 'rna:donor'
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unprefixed_name)
    normalized_name = " ".join(re.findall(r"[^\W_]+", spaced_name.lower()))
    if _BATCH_NAME_PATTERN.fullmatch(normalized_name) or column_name == SOURCE_COLUMN:
        return True
    return "batch" in normalized_name and not _BIOLOGICAL_TERM_PATTERN.search(normalized_name)
