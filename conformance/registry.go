package conformance

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The protocol's registries, as lists of words.

var errorCodes = map[int]string{
	400: `connection_provider_unresolved connector_action_unresolved credential_scope_unsupported
		delegation_chain_cyclic delegation_chain_too_long idempotency_key_invalid interop_version_unsupported
		oauth_provider_unsupported oauth_scope_unsupported pack_dependency_cycle pack_engine_unsupported
		pack_integrity_failure pack_kind_invalid pack_lockfile_incomplete pack_peer_dependency_missing
		pack_peer_dependency_undefined pack_signature_invalid pack_validation_failed protocol_version_mismatch
		schedule_horizon_exceeded sub_chain_cycle sub_chain_depth_exceeded unsupported_runtime unsupported_stream_mode
		until_in_past validation_error webhook_endpoint_unverified webhook_url_rejected`,
	401: `audience_mismatch connector_auth_declined connector_auth_expired credential_lifetime_exceeded
		credential_revoked delegation_expired identity_unresolvable identity_unverified interrupt_token_invalid
		key_revoked sender_constraint_missing unauthenticated`,
	403: `credential_forbidden credential_scope_forbidden delegation_scope_amplified egress_denied forbidden
		force_engine_version_forbidden id_tenant_mismatch mock_provider_forbidden pack_namespace_unauthorized
		run_forbidden sandbox_capability_denied sandbox_escape_attempt workspace_membership_required`,
	404: `credential_not_found interrupt_not_found not_found pack_version_not_found replay_source_missing
		signature_not_available`,
	406: `protocol_version_unsupported`,
	409: `connection_provider_conflict envelope_correlation_conflict host_event_resync_required idempotency_in_flight
		idempotency_key_mismatch interrupt_already_resolved pack_dependency_conflict pack_integrity_mismatch
		proposal_install_conflict proposal_stale proposal_state_conflict replay_context_summary_unavailable
		replay_diverged_at_refusal replay_memory_snapshot_unavailable run_already_active run_state_conflict run_terminal
		version_conflict workspace_conflict`,
	410: `interrupt_cancelled interrupt_expired run_expired`,
	413: `payload_too_large workspace_too_large`,
	415: `unsupported_media_type`,
	422: `approval_rejected budget_exhausted budget_model_denied capability_not_provided capability_required
		connection_auth_metadata_mismatch conversation_roster_exceeded conversation_speaker_not_participant
		credential_required envelope_invalid envelope_refusal envelope_truncation_unrecoverable eval_gate_unmet
		fork_point_invalid loop_limit_exceeded mcp_mrtr_rounds_exceeded node_config_invalid pack_runtime_requirement_unmet
		provider_policy_denied recursion_limit_exceeded residency_unavailable run_timeout sandbox_invocation_error
		sandbox_memory_exceeded sandbox_timeout storage_limit_exceeded token_budget_exceeded unknown_envelope_kind
		unknown_schema_version`,
	426: `client_version_unsupported`,
	429: `rate_limited`,
	500: `event_type_unmapped internal_error pack_load_failure payload_unprojectable`,
	501: `credential_unavailable`,
	502: `mcp_error upstream_unavailable`,
	503: `pack_registry_unreachable runner_unavailable service_unavailable`,
}

const eventTypes = `agent.decided agent.handoff agent.invocation-completed agent.invocation-started
	agent.memory-consolidated agent.prompt-resolved agent.reasoned agent.reasoning-delta agent.tool-called
	agent.tool-returned agent.verified approval.granted approval.overridden approval.received approval.rejected
	approval.requested artifact.created authorization.decided budget.consumed budget.exhausted budget.reserved
	budget.threshold-crossed cap.breached channel.presence channel.written clarification.requested
	clarification.resolved commitment.fired compensation.completed compensation.failed
	compensation.manual-intervention-required compensation.paused compensation.requested compensation.started
	connector.auth-expired connector.authorized context.summarized conversation.closed conversation.exchanged
	conversation.opened deployment.canary-adjusted deployment.promoted deployment.rolled-back deployment.state-changed
	dispatch.fanned-out dispatch.joined egress.decided envelope.nl-to-format-engaged envelope.recovery-applied
	envelope.refusal envelope.retry-attempted envelope.retry-exhausted envelope.truncated eval.completed eval.scored
	eval.started goal.closed goal.evaluated import.applied interrupt.requested interrupt.resolved lease.acquired
	lease.handed-off lease.lost lease.renewed log.appended memory.compacted memory.written
	model.capability-insufficient model.capability-substituted negotiation.decided node.cancelled node.completed
	node.dispatched node.failed node.resumed node.retried node.skipped node.started node.suspend-failed node.suspended
	orchestrator.decided output.chunk prompt.composed proposal.activated proposal.created provider.usage
	replay.diverged replay.diverged-at-refusal roster.run-initiated run.cancelled run.completed run.dead-lettered
	run.failed run.paused run.restored-from-snapshot run.resume-started run.resumed run.started tool.session-closed
	tool.session-opened trigger.delivery-attempted trigger.subscription-state-changed variable.changed version.pinned
	voice.barge-in voice.cancelled voice.endpoint-candidate voice.speech-start voice.synthesis-chunk voice.transcript
	voice.turn-commit workflow-chain.confidence-escalated workflow-chain.event workflow.loopback-limit
	workflow.restored workflow.stalled workspace.updated`

const discoveryMetadata = `protocolVersions preferredVersion protocolVersion implementation engineVersion
	eventLogSchemaVersion minClientVersion configurable observability runtimeCapabilities testing conformance fixtures
	compliance discovery signingKeys extensions`

const families = `a2a agentRuntime agents aiProviders anonymousActor artifactTypes auditLogIntegrity auth
	authorization blobStorage budget cache channelPresence compensation connections content conversationPrimitive
	conversationTurnModelProvenance credentials dataResidency deadLetter eventLog feedback forms fs heartbeat
	hostEvents httpClient i18n idempotency interrupt kvStorage limits loopback mcp memory modelCapabilities multiAgent
	multiPartyConversation nodePackRuntimes nondeterminismPolicy nosql oauth packs portability production
	promptLibrary prompts providerUsage purposePropagation queueBus replay runList sandbox scheduling searchIndex
	secrets selfHostedRunner sql subWorkflow tableStorage telemetry toolCatalog toolHooks triggerBridge uiPlugins
	vectorStore webhooks workflowChainPacks workspace`

const vendorOrgs = `example myndhyve openwop-app`

func listed(words, word string) bool { return slices.Contains(strings.Fields(words), word) }

// statusOf gives a registered error code's HTTP status, and 0 for any other code.
func statusOf(code string) int {
	for status, codes := range errorCodes {
		if listed(codes, code) {
			return status
		}
	}
	return 0
}

var vendorName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([a-z][a-z0-9-]*)(\.[a-z][a-z0-9_-]*){1,2}$`)
})

// isVendors tells whether a code or an event type is a vendor's. Organisations
// register upstream at any time, so one that the host's extensions name counts.
func (p *probe) isVendors(name string) bool {
	parts := vendorName().FindStringSubmatch(name)
	return parts != nil && (listed(vendorOrgs, parts[1]) ||
		slices.ContainsFunc(p.advertised("extensions").names(), func(key string) bool { return strings.HasPrefix(key, parts[1]+".") }))
}
