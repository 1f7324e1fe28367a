package fault

import "net/http"

// Code is an error code from the OpenWOP registry. Vendor codes need an
// organisation registered upstream, so this host has none of its own.
type Code string

// The registered codes that this host uses.
const (
	Validation                 Code = "validation_error"
	IdempotencyKeyInvalid      Code = "idempotency_key_invalid"
	ProtocolVersionMismatch    Code = "protocol_version_mismatch"
	UnsupportedStreamMode      Code = "unsupported_stream_mode"
	WebhookURLRejected         Code = "webhook_url_rejected"
	WebhookEndpointUnverified  Code = "webhook_endpoint_unverified"
	Unauthenticated            Code = "unauthenticated"
	IdentityUnverified         Code = "identity_unverified"
	IdentityUnresolvable       Code = "identity_unresolvable"
	AudienceMismatch           Code = "audience_mismatch"
	CredentialRevoked          Code = "credential_revoked"
	CredentialLifetimeExceeded Code = "credential_lifetime_exceeded"
	InterruptTokenInvalid      Code = "interrupt_token_invalid"
	Forbidden                  Code = "forbidden"
	TenantMismatch             Code = "id_tenant_mismatch"
	EgressDenied               Code = "egress_denied"
	CredentialForbidden        Code = "credential_forbidden"
	ForceEngineForbidden       Code = "force_engine_version_forbidden"
	MockProviderForbidden      Code = "mock_provider_forbidden"
	NotFound                   Code = "not_found"
	CredentialNotFound         Code = "credential_not_found"
	ReplaySourceMissing        Code = "replay_source_missing"
	ProtocolVersionUnsupported Code = "protocol_version_unsupported"
	IdempotencyInFlight        Code = "idempotency_in_flight"
	IdempotencyKeyMismatch     Code = "idempotency_key_mismatch"
	InterruptAlreadyResolved   Code = "interrupt_already_resolved"
	RunAlreadyActive           Code = "run_already_active"
	RunStateConflict           Code = "run_state_conflict"
	RunTerminal                Code = "run_terminal"
	VersionConflict            Code = "version_conflict"
	InterruptExpired           Code = "interrupt_expired"
	PayloadTooLarge            Code = "payload_too_large"
	UnsupportedMediaType       Code = "unsupported_media_type"
	ApprovalRejected           Code = "approval_rejected"
	CapabilityNotProvided      Code = "capability_not_provided"
	CapabilityRequired         Code = "capability_required"
	EnvelopeInvalid            Code = "envelope_invalid"
	ForkPointInvalid           Code = "fork_point_invalid"
	NodeConfigInvalid          Code = "node_config_invalid"
	RecursionLimitExceeded     Code = "recursion_limit_exceeded"
	LoopLimitExceeded          Code = "loop_limit_exceeded"
	MCPRoundsExceeded          Code = "mcp_mrtr_rounds_exceeded"
	RunTimeout                 Code = "run_timeout"
	StorageLimitExceeded       Code = "storage_limit_exceeded"
	RateLimited                Code = "rate_limited"
	Internal                   Code = "internal_error"
	UpstreamUnavailable        Code = "upstream_unavailable"
	Unavailable                Code = "service_unavailable"
)

// Status is the HTTP status that the registry fixes for the code.
func (c Code) Status() int {
	switch c {
	case Validation, IdempotencyKeyInvalid, ProtocolVersionMismatch, UnsupportedStreamMode,
		WebhookURLRejected, WebhookEndpointUnverified:
		return http.StatusBadRequest
	case Unauthenticated, IdentityUnverified, IdentityUnresolvable, AudienceMismatch,
		CredentialRevoked, CredentialLifetimeExceeded, InterruptTokenInvalid:
		return http.StatusUnauthorized
	case Forbidden, TenantMismatch, EgressDenied, CredentialForbidden, ForceEngineForbidden, MockProviderForbidden:
		return http.StatusForbidden
	case NotFound, CredentialNotFound, ReplaySourceMissing:
		return http.StatusNotFound
	case ProtocolVersionUnsupported:
		return http.StatusNotAcceptable
	case IdempotencyInFlight, IdempotencyKeyMismatch, InterruptAlreadyResolved, RunAlreadyActive,
		RunStateConflict, RunTerminal, VersionConflict:
		return http.StatusConflict
	case InterruptExpired:
		return http.StatusGone
	case PayloadTooLarge:
		return http.StatusRequestEntityTooLarge
	case UnsupportedMediaType:
		return http.StatusUnsupportedMediaType
	case ApprovalRejected, CapabilityNotProvided, CapabilityRequired, EnvelopeInvalid, ForkPointInvalid, NodeConfigInvalid,
		RecursionLimitExceeded, LoopLimitExceeded, RunTimeout, StorageLimitExceeded, MCPRoundsExceeded:
		return http.StatusUnprocessableEntity
	case RateLimited:
		return http.StatusTooManyRequests
	case UpstreamUnavailable:
		return http.StatusBadGateway
	case Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
