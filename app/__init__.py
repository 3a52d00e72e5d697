"""The thetatrack service."""
