-- Schedules that are due are claimed tenant by tenant.
CREATE INDEX schedules_by_tenant_due ON schedules (tenant, due_at) WHERE due_at IS NOT NULL;
