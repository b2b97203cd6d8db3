"""The two custom resources: their names, their models and the generator of their CRDs."""
