"""Genomes and molecules: pysam, pyfaidx, pyBigWig, cyvcf2, Biopython and RDKit."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.describe import each

describe.reader("an open FASTA file", "pysam.FastaFile pysam.Fastafile", shares_offset=True)
describe.reader(
    "an open genomic file",
    each("pysam", "FastxFile AlignmentFile Samfile VariantFile TabixFile Tabixfile") + " cyvcf2.VCF",
    parts="fetch",
    shares_offset=True,
)
describe.reader("an open FASTA file", "pyfaidx.Fasta pyfaidx.Faidx", shares_offset=True)
describe.reader("an open bigWig file", "pyBigWig.open", shares_offset=True)
describe.reader("an index of an open sequence file", "Bio.SeqIO.index", shares_offset=True)
describe.reader("an open sequence file", "Bio.SeqIO.index_db Bio.SeqIO.parse Bio.bgzf.BgzfReader")
describe.reader(
    "an open molecule file",
    each("rdkit.Chem", "SDMolSupplier ForwardSDMolSupplier SmilesMolSupplier"),
    shares_offset=True,
)
