"""Names as vectors for a trained run, under names that do not say which network reads them."""

from comparative_sim.features.siglip import MODEL, embed, embed_names

__all__ = ["DESCRIPTOR", "MODEL", "embed", "embed_names"]

DESCRIPTOR = "siglip"  # Its rows can be compared with these vectors.
