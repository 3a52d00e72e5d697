"""The served probability: the tracker's logit plus a learned correction."""
