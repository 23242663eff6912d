"""Runs on SLURM and Kubernetes: their scripts and manifests, their keys, and the processes they start."""
