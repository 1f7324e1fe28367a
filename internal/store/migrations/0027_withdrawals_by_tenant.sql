-- Abandoned calls are claimed tenant by tenant.
CREATE INDEX agent_calls_by_tenant_withdrawal ON agent_calls (tenant, withdraw_at) WHERE withdraw_at IS NOT NULL;
