"""What users keep: the workspace, datasets, subgroups, backups and the audit log."""
