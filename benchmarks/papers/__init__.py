"""The experiments of the two papers that thetatrack builds on."""
