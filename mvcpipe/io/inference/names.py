"""Predicates on the names of columns, rows and variables."""

import re
from collections.abc import Callable, Sequence

from mvcpipe.data.modality import ATAC, PROTEIN, RNA

_SAMPLE_TERMS = r"sample|patient|subject|barcode|cell|participant|specimen|donor|obs|case"
_SAMPLE_TERMS += r"|individual|person"
_FEATURE_TERMS = r"gene|feature|feat|probe|protein|variable|term|word|peak|symbol|marker|analyte"
_FEATURE_TERMS += r"|metabolite|lipid|transcript|otu|asv|taxon|mirna|cpg"
_POSITION_TERMS = r"well|position|pos|slot|row|index|idx|order|unnamed|level 0"
_BATCH_TERMS = r"batch|plate|run|lane|site|cent(er|re)|cohort|study|data ?set|replicate|rep|slide|chip"
_BATCH_TERMS += r"|flow ?cell|lab|donor|pool|library|scanner|instrument|experiment|hospital|fold|split"
_BATCH_TERMS += r"|fov|field of view"
_MASS_TO_CHARGE_TERMS = r"((row|average|precursor) )?m ?z ?(med|min|max)?"
_RETENTION_TIME_TERMS = r"((row|average) )?(rt|retention time) ?(med|min|max|s|sec)?"
_ID_SUFFIX = r"( ?(id|name|no|nr|num|number|code|barcode|\d+)s?)?"

# These patterns match the result of `normalize_name`.
_SAMPLE_ID_PATTERN = re.compile(
    rf"(bcr )?({_SAMPLE_TERMS})s?( ?(id|name|no|number|code|barcode)s?)?|[ie]?ids?|uuid|mrn|seqn|u?subjid"
)
_OTHER_ID_PATTERN = re.compile(r".+ ids?|(row ?)?names?|index|fid")
_POSITION_PATTERN = re.compile(rf"((plate|row) )?({_POSITION_TERMS}){_ID_SUFFIX}")
_BATCH_PATTERN = re.compile(rf"((.+ )?batch(es)?|((seq|sequencing|study) )?({_BATCH_TERMS})){_ID_SUFFIX}")
_COVARIATE_PATTERN = re.compile(r"age|sex|gender|year|day|week|month|time( ?point)?|visit|dose")
_PHENOTYPE_PATTERN = re.compile(
    r"(.+ )?(subtype|cell ?type|diagnosis|condition|treatment|tissue|stage|grade)s?"
)
_NUMERIC_GENE_ID_PATTERN = re.compile(
    r"(ncbi ?)?genes?( ?id)?|entrez ?(gene)? ?(id)?|(probe ?(set)?|feature) ?id"
)
_LABEL_PATTERN = re.compile(
    r"((.+ )?(labels?|class(es)?|subtypes?|cell ?types?)( (id|name|\d+))?|(true|gt|class)labels?"
    r"|(ground ?)?truth|gt|gnd|targets?|category|clusters?( id)?|y true)"
)
_CHROMOSOME_PATTERN = re.compile(r"chr|chrom|chromosome( name)?|seqnames?")
_FEATURE_METADATA_PATTERN = re.compile(
    rf"{_CHROMOSOME_PATTERN.pattern}"
    r"|((gene|chrom|tx|transcript|effective|eff|exon) ?)?(start|end|stop|length|width)"
    r"( position| bp)?|strand|pos|position|gc( content)?|(entrez|gene|locus).*|cytoband|mapinfo|base mean"
    rf"|{_MASS_TO_CHARGE_TERMS}|{_RETENTION_TIME_TERMS}"
    r"|(row )?mass|mol weight.*|log2? ?(fc|fold change)|p ?(val(ue)?|adj)|fdr"
)

# These patterns match the original names.
_WORD_PATTERN = re.compile(r"[^\W_]+")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SAMPLE_NAME_PATTERN = re.compile(
    rf"TCGA[-._]|GTEX[-.]|(GSM|[SE]RR)\d|(.*[_:])?[ACGT]{{12,32}}(?![ACGT])"
    rf"|(?i:{_SAMPLE_TERMS})[ _.-]?\d|.*\.(?i:bam|cel|fastq|fq)(\.gz)?$"
    r"|.*\w\.(?i:mzml|mzxml|raw|wiff|cdf)\b|(?i:(lfq|reporter)[ ._]intensity|ibaq)[ ._]"
)
# A table may give several quantities per sample. They are listed from the most normalised to the least.
_QUANTITY_PATTERNS = [
    re.compile(rf"(?i)({terms})[ ._:]+[^ ._:].*|.+[ ._:]({terms})")
    for quantity in (
        "(max)?lfq intensity",
        "reporter intensity corrected",
        "reporter intensity(?! count)",
        "intensity",
        "peak area",
        "peak height",
        "ibaq(?! peptides)",
    )
    for terms in [quantity.replace(" ", "[ ._]")]
]
# HTSeq's and STAR's unassigned reads, and MaxQuant's decoys and contaminants.
_RESERVED_FEATURE_PATTERN = re.compile(
    r"__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)$"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)$|(REV|CON)__"
)
_SAMPLE_PREFIX_PATTERN = re.compile(r"(?i)(p|s|pt|rep)[ _.-]?\d|.*[_.]rep\d")
_CONDITION_PATTERN = re.compile(r"(?i)(pat|ctrl|control|wt|ko|tumou?r|normal|treated|mouse|lib)[ _.-]?\d")
_FEATURE_NAME_PATTERN = re.compile(
    r"ENS[A-Z]*[GTP]\d{6}|FBgn\d|WBGene\d|AT[1-5]G\d{5}|[NX][MRP]_\d|ILMN_\d|cg\d{8}|rs\d{3}|.+_at$|HMDB\d"
    rf"|(?i:(hsa|mmu)[-_.](mir|let)|chr\w+[:_-]\d+[:_-]\d|({_FEATURE_TERMS})[ _.-]?\d)"
)
# Large gene families and the most studied genes: a tenth or more of almost any list of symbols.
_COMMON_GENE_PATTERN = re.compile(
    r"(?i)(RP[LS]|MRP[LS]|ZNF|ZFP|SLC|KRT|COL|CD|IL|TMEM|FAM|LOC|LINC|MIR|ATP|CYP|CCDC|CCL|CXCL|SOX|FOX[A-P]"
    r"|HOX[A-D]|GATA|CDK|CCN[A-E]|MMP|WNT|FGFR?|STAT|JAK|AKT|MAPK|BRCA|ERBB|NOTCH|SMAD|RAB|USP|RNF|TRIM|GPR"
    r"|ABC[A-G]|ADAM|ANKRD|KCN[A-Z]|CDH|IDH|ESR|MDM|CASP|S100A|PIK|ARID|KMT|NDUF[A-Z]|OR(?=\d+[A-Z]\d))\d\w*"
    r"|C\d+orf\d+|(HLA|MT)[-.]\w+|TR?P53|EGFR|MYC|[HKN]RAS|BRAF|PTEN|RB1|APC|ATM|VHL|ALK|TNF|ACTB|GAPDH|VIM"
    r"|MKI67|A1BG|A2M|TTN|XIST|MALAT1"
)
_GENE_SYMBOL_PATTERN = re.compile(r"[A-Z][A-Z\d-]{1,11}|[A-Z][a-z]{1,6}\d[a-z\d]*")
_GENERIC_NAME_PATTERN = re.compile(r"(?i)(|[fvxc]|feat|feature|col|column|dim|var|pc)[ _.]?(0|[1-9]\d*)")
_MEASUREMENT_PATTERN = re.compile(r"(?i)(q|item|t|time|day|band|ch|channel|px|pixel|attr)[ _.]?\d+")

_ASSAY_BY_NAME = {
    **dict.fromkeys(["rna", "gex", "gene expression", "mrna", "scrna"], RNA.name),
    **dict.fromkeys(["adt", "prot", "protein", "proteins"], PROTEIN.name),
    **dict.fromkeys(["antibody capture", "protein expression"], PROTEIN.name),
    **dict.fromkeys(["atac", "peaks", "scatac", "chromatin accessibility"], ATAC.name),
}
_MIN_MATCH_FRACTION = 0.7  # a clear majority, which tolerates controls and metadata among the names
_MIN_QUANTITY_COLUMN_COUNT = 3  # one or two such columns are statistics, such as 'Mean intensity'
_MAX_QUANTITY_COUNT = 20  # MaxQuant writes about ten columns per sample, and thirty others


def normalize_name(name: str) -> str:
    """Return 'sample id' for both 'SampleID' and 'sample_id'."""
    return " ".join(_WORD_PATTERN.findall(_CAMEL_CASE_BOUNDARY.sub(" ", name).lower()))


def get_assay(name: str) -> str | None:
    """Return the kind of the counts in a MuData modality or feature type called `name`."""
    return _ASSAY_BY_NAME.get(normalize_name(name))


def get_natural_sort_key(name: str) -> list[int | str]:
    """Return a key that sorts view10 after view9."""
    return [int(token) if i % 2 else token.lower() for i, token in enumerate(re.split(r"(\d+)", name))]


def is_sample_id(name: str) -> bool:
    return bool(_SAMPLE_ID_PATTERN.fullmatch(normalize_name(name)))


def is_id(name: str) -> bool:
    is_other_id = bool(_OTHER_ID_PATTERN.fullmatch(normalize_name(name)))
    return is_sample_id(name) or (is_other_id and not is_label(name))


def has_id_suffix(name: str) -> bool:
    """True for 'PTID' or 'record_no', but also for the gene 'BID': the values must confirm it."""
    return bool(re.search(r"(ID|Id)$|(^|[\W_])(?i:id|no|nr|key|code|accession)\.?$", name))


def is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"|Unnamed: 0(\.\d+)?|\.\.\.1", name))


def is_label(name: str) -> bool:
    return bool(_LABEL_PATTERN.fullmatch(normalize_name(name)))


def is_position(name: str) -> bool:
    """True for a plate well or a row number: unique within a file, but not stable across files."""
    return bool(_POSITION_PATTERN.fullmatch(normalize_name(name)))


def is_batch(name: str) -> bool:
    return bool(_BATCH_PATTERN.fullmatch(normalize_name(name)))


def is_covariate(name: str) -> bool:
    return bool(_COVARIATE_PATTERN.fullmatch(normalize_name(name)))


def is_chromosome(name: str) -> bool:
    return bool(_CHROMOSOME_PATTERN.fullmatch(normalize_name(name)))


def is_mass_to_charge(name: str) -> bool:
    return bool(re.fullmatch(_MASS_TO_CHARGE_TERMS, normalize_name(name)))


def is_retention_time(name: str) -> bool:
    return bool(re.fullmatch(_RETENTION_TIME_TERMS, normalize_name(name)))


def is_feature_metadata(name: str) -> bool:
    """True for a column that is not a sample in a features × samples table, such as 'Length'."""
    return bool(_FEATURE_METADATA_PATTERN.fullmatch(normalize_name(name)))


def is_reserved_feature(name: str) -> bool:
    return bool(_RESERVED_FEATURE_PATTERN.match(name))


def is_common_gene(name: str) -> bool:
    return bool(_COMMON_GENE_PATTERN.fullmatch(name))


def find_preferred_quantity(names: list[str]) -> list[int]:
    """Return the indices of the names like 'LFQ intensity A' or 'A Peak area', for the best such quantity."""
    for pattern in _QUANTITY_PATTERNS:
        indices = [index for index, name in enumerate(names) if pattern.fullmatch(name)]
        if len(indices) >= _MIN_QUANTITY_COLUMN_COUNT and len(indices) >= len(names) / _MAX_QUANTITY_COUNT:
            return indices
    return []


def is_sample_metadata(name: str) -> bool:
    """True for a row that describes samples. 'class' and 'unit' may describe features, so they are not."""
    return bool(_PHENOTYPE_PATTERN.fullmatch(normalize_name(name))) or is_batch(name) or is_covariate(name)


def is_numeric_gene_id(name: str) -> bool:
    """True if integers in a first column called `name` are IDs. Under 'gene_1' or 'protein' they are data."""
    return bool(_NUMERIC_GENE_ID_PATTERN.fullmatch(normalize_name(name)))


def is_generic_name(name: str) -> bool:
    return bool(_GENERIC_NAME_PATTERN.fullmatch(name))


def is_sample_axis_name(name: str) -> bool:
    return bool(re.match(rf"({_SAMPLE_TERMS})s?( |id|$)", normalize_name(name)))


def is_feature_axis_name(name: str) -> bool:
    pattern = rf"((hugo|ensembl|entrez) )?({_FEATURE_TERMS})s?( |id|set|$)|id ref$|entrez|ncbi gene"
    return bool(re.match(pattern, normalize_name(name)))


def are_generic_names(names: list[str]) -> bool:
    """True if `names` only enumerate an axis, as 0, 1, 2 or V1, V2, V3 do. They then identify nothing."""
    matches = [_GENERIC_NAME_PATTERN.fullmatch(name) for name in names[:5]]
    numbers = [int(match[2]) for match in matches if match]
    return numbers in (list(range(len(matches))), list(range(1, len(matches) + 1)))


def are_sample_names(names: list[str] | None) -> bool:
    """True for accessions, cell barcodes or numbered samples."""
    return _are_mostly_matched(_SAMPLE_NAME_PATTERN.match, names)


def are_feature_names(names: list[str] | None) -> bool:
    """True for gene symbols, probes, peaks or numbered features."""
    subsample = _subsample_names(names)
    genes = [name for name in subsample if is_common_gene(name)]
    has_common_genes = _count_prefixes(genes) >= 3 and 10 * len(genes) >= len(subsample)
    return has_common_genes or _are_mostly_matched(_FEATURE_NAME_PATTERN.match, names)


def are_plausible_ids(names: list[str] | None) -> bool:
    """True if most `names` contain a digit, as assigned IDs do, but are not numbered features."""
    if not names or are_generic_names(names) or are_feature_names(names):
        return False
    if _are_mostly_matched(_MEASUREMENT_PATTERN.fullmatch, names):
        return False
    return _are_mostly_matched(re.compile(r"\d").search, names)


def are_axes_swapped(sample_names: list[str] | None, feature_names: list[str] | None) -> bool:
    """True if `feature_names` resemble a series of samples, and `sample_names` genes or compounds."""
    if not sample_names or not are_plausible_ids(feature_names):
        return False
    has_condition_features = _are_mostly_matched(_CONDITION_PATTERN.match, feature_names)
    if has_condition_features and not _are_mostly_matched(_CONDITION_PATTERN.match, sample_names):
        return True
    has_sample_prefixes = _are_mostly_matched(_SAMPLE_PREFIX_PATTERN.match, feature_names)
    if _are_entrez_ids(sample_names):
        return has_sample_prefixes
    samples, features = _subsample_names(sample_names), _subsample_names(feature_names)
    if 4 * _count_prefixes(samples) <= len(samples):
        return False
    is_series = 2 * _count_prefixes(features) <= len(features)
    are_symbols = _compute_match_fraction(_GENE_SYMBOL_PATTERN.fullmatch, sample_names) > 0.5
    return has_sample_prefixes or (is_series and are_symbols)


def _are_entrez_ids(names: list[str]) -> bool:
    """Entrez IDs vary in length and have wide gaps. Sample numbers have one length, or few gaps."""
    subsample = _subsample_names(names)
    if not all(re.fullmatch(r"[1-9]\d{0,8}", name) for name in subsample):
        return False
    numbers = list(map(int, subsample))
    return len(set(map(len, subsample))) > 1 and max(numbers) - min(numbers) > 2 * len(names)


def _subsample_names(names: Sequence[str] | None) -> Sequence[str]:
    """Return up to 400 names, evenly spaced because the axis may be sorted."""
    return names[:: 1 + len(names) // 400] if names else []


def _compute_match_fraction(matcher: Callable[[str], object], names: Sequence[str] | None) -> float:
    subsample = _subsample_names(names)
    return sum(bool(matcher(name)) for name in subsample) / max(1, len(subsample))


def _are_mostly_matched(matcher: Callable[[str], object], names: Sequence[str] | None) -> bool:
    return _compute_match_fraction(matcher, names) > _MIN_MATCH_FRACTION


def _count_prefixes(names: Sequence[str]) -> int:
    """Count the distinct strings that precede the first digit."""
    return len({re.sub(r"\d.*", "", name) for name in names})
