"""The experiments of Rahmadika et al., repeated beside the figures that they publish."""
