// Package discovery derives what the host says about itself from what is wired
// and configured, so that it advertises only what works, with the bounds it keeps.
package discovery

import (
	"time"

	"github.com/wophost/wophost/internal/agents/mount"
	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/oidc"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/telemetry"
	"github.com/wophost/wophost/internal/webhooks"
	"github.com/wophost/wophost/internal/workflow"
)

// ProtocolVersion is the one version of OpenWOP that this host serves.
const ProtocolVersion = "2.0"

const hostName = "wophost"

// Host is the running configuration.
type Host struct {
	Version, PublicURL string
	Fixtures           []string
	Webhooks           webhooks.Facet
	// UnguardedCallbacks withdraws the claim to callbacks, which binds a host to the egress guard.
	UnguardedCallbacks bool
	// AuditKey verifies the audit log's checkpoints.
	AuditKey string
	// Login is nil without an identity provider.
	Login *oidc.Provider

	MaxBodyBytes, MaxInFlight int
	RetryAfterOverload        time.Duration
	// Retention is how long finished runs are kept; 0 is for ever.
	Retention   time.Duration
	SendsTraces bool
}

// leastProductionRetention is what the production family promises.
const leastProductionRetention = 7 * 24 * time.Hour

// The protocol fixes for each family how a claim to it can be witnessed.
const (
	witnessGated  = "witnessable-gated"
	witnessClaims = "claims-check"
	witnessSeam   = "seam-gated"
)

// experimental is the most that may be claimed of any family but limits.
func experimental(witness string) Family {
	return Family{Status: "experimental", Since: ProtocolVersion, Until: "2.1", Witness: witness}
}

// Describe returns the discovery document.
func Describe(host Host) Document {
	gated := experimental(witnessGated)
	return Document{
		ProtocolVersions:      []string{ProtocolVersion},
		PreferredVersion:      ProtocolVersion,
		Implementation:        implementation{Name: hostName, Version: host.Version},
		EngineVersion:         runs.EngineVersion,
		EventLogSchemaVersion: runs.EventLogSchemaVersion,
		Fixtures:              host.Fixtures,
		Limits: limits{
			Family:            Family{Status: "stable", Since: ProtocolVersion, Witness: witnessGated},
			MaxNodeExecutions: runs.MaxNodeExecutions, MaxRunDurationMs: runs.MaxRunDuration.Milliseconds(),
			MaxRequestBodyBytes: host.MaxBodyBytes,
			// Each round is an execution of a node, and nothing else bounds them.
			ClarificationRounds: runs.MaxNodeExecutions,
		},
		EventLog: experimental(witnessClaims),
		Interrupt: interrupts{
			Family: gated, TokenAlgs: []string{interrupt.TokenAlgorithm},
			RefKinds: []string{"principal", "group", "role"}, CallbackDelivery: !host.UnguardedCallbacks,
		},
		Webhooks:    deliveries{Family: gated, Facet: host.Webhooks},
		Idempotency: idempotency{Family: gated, CrossRegion: "single-region"},
		Auth:        identity{Family: experimental(witnessSeam), Lanes: lanes(host.Login)},
		RunList:     runList{Family: gated, MaxPageSize: runs.MaxPageSize, Filters: []string{"workflowId", "status"}},
		Replay: replay{
			Family: gated, Modes: []runs.ForkMode{runs.Replay, runs.Branch}, EffectSeamsManifest: "/host/effect-seams",
			Retention: days{Days: int64(host.Retention / (24 * time.Hour))},
		},
		SubWorkflow: subWorkflow{Family: experimental(witnessClaims), InputMapping: true},
		Loopback:    loopback{Family: gated, MaxIterations: workflow.MaxLoopbackIterations, MaxHistoryEntryBytes: runs.MaxHistoryEntryBytes},
		Feedback: feedback{
			Family: gated, Targets: []string{"run", "event", "node"}, Signals: []string{"rating", "correction", "label", "flag"},
		},
		Scheduling: scheduling{Family: gated, Cron: true},
		Production: productionOf(host),
		MCP: mcpMount{
			Family: experimental(witnessSeam), Revisions: []string{mount.Revision}, PreferredVersion: mount.Revision, MinimumRevision: mount.Revision,
			RefreshedAt: mount.ReviewedOn, Profiles: []string{"mcp-" + mount.Revision},
			Features: []string{"server-discover", "mrtr", "cacheable-lists", "extensions"}, ServerURLs: []string{host.PublicURL + "/mcp"},
			ServerMount: mcpTransports{[]string{"streamable-http"}}, MRTR: mcpRounds{mount.MaxRounds},
		},
		Telemetry: tracesOf(host),
		AuditLogIntegrity: auditLog{
			Family: gated, Algorithm: "ed25519", PublicKey: host.AuditKey,
			IntervalEntries: audit.CheckpointEntries, IntervalSeconds: seconds(audit.CheckpointInterval),
		},
	}
}

func lanes(login *oidc.Provider) []lane {
	all := []lane{{Lane: auth.LaneAPIKey, Issuers: []string{auth.KeyIssuer}, Revocation: "next-request", MinimumAssurance: "bearer"}}
	if login == nil {
		return all
	}
	return append(all, lane{
		Lane: auth.LaneOIDC, Issuers: login.Issuers(), Revocation: "exp-only", MinimumAssurance: "bearer",
		RevocationWindowSeconds: seconds(login.MaxLifetime()),
	})
}

func tracesOf(host Host) *traces {
	if !host.SendsTraces {
		return nil
	}
	return &traces{Family: experimental(witnessGated), OTLP: otlp{Protocols: telemetry.Protocols}}
}

// productionOf returns nil for a host that keeps runs for less time than the family promises.
func productionOf(host Host) *production {
	if host.Retention > 0 && host.Retention < leastProductionRetention {
		return nil
	}
	return &production{
		Family:       experimental(witnessGated),
		Backpressure: backpressure{InflightCap: host.MaxInFlight, RetryAfterSeconds: seconds(host.RetryAfterOverload)},
		Retention:    window{MinWindowSeconds: seconds(max(host.Retention, leastProductionRetention))},
	}
}

func seconds(d time.Duration) int64 { return int64(d / time.Second) }
