-- Gates name people, groups and roles in any case.
CREATE INDEX approver_refs_in_any_case ON approver_refs (tenant, lower(ref), approver);
