"""The rules that many operations share: scalars, conversion, promotion, layout and so on."""
