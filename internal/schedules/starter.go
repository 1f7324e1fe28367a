package schedules

import "github.com/wophost/wophost/internal/auth"

// Starter is the subject to whom a schedule's runs belong.
func Starter(tenant, triggerID string) auth.Subject {
	return auth.Subject{Issuer: issuer, ID: "schedule:" + triggerID, Tenant: tenant, Lane: auth.LaneAPIKey, Kind: auth.KindWorkload}
}
