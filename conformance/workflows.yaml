# The workflows that the checks start. Each key is an id without its prefix
# "conformance-". ExportWorkflows adds names, positions, edge ids, a manual
# trigger and the empty members, and spells out `from` and `to`.

noop:
  nodes: [{id: noop, typeId: core.noop}]
idempotent:
  nodes: [{id: noop, typeId: core.noop}]
  variables: [{name: nonce, type: string, required: true}]
identity:
  nodes: [{id: echo, typeId: core.identity, inputs: &payload {payload: {type: variable, variableName: payload}}}]
  variables: &payloadVariable [{name: payload, type: object, required: true}]
failure:
  nodes: [{id: fail, typeId: core.fail}]
  settings: &noRetry {maxRetries: 0}
multi-node:
  nodes: [{id: a, typeId: core.noop}, {id: b, typeId: core.noop}, {id: c, typeId: core.noop}]
  edges: [{from: a, to: b}, {from: b, to: c}]
configurable-schema:
  nodes: [{id: noop, typeId: core.noop}]
  configurableSchema: {type: object, properties: {run: {properties: {recursionLimit: {maximum: 5}}}}}

# Time and limits

delay:
  nodes: [&wait {id: wait, typeId: core.delay, inputs: &delayPort {delayMs: {type: variable, variableName: delayMs}}}]
  variables: [{name: delayMs, type: number, required: true, defaultValue: 1000}]
cancellable:
  nodes: [*wait]
  variables: &longDelay [{name: delayMs, type: number, required: true, defaultValue: 30000}]
run-duration-breach:
  nodes: [*wait]
  variables: *longDelay
delay-then-noop:
  nodes: [*wait, {id: after, typeId: core.noop}]
  edges: [{from: wait, to: after}]
  variables: *longDelay
workflow-timeout:
  nodes: [*wait]
  variables: *longDelay
  settings: {timeout: 1000}
cap-breach:
  nodes:
    - {id: n1, typeId: core.noop}
    - {id: n2, typeId: core.noop}
    - {id: n3, typeId: core.noop}
    - {id: n4, typeId: core.noop}
    - {id: n5, typeId: core.noop}
    - {id: n6, typeId: core.noop}
  edges: [{from: n1, to: n2}, {from: n2, to: n3}, {from: n3, to: n4}, {from: n4, to: n5}, {from: n5, to: n6}]

# Edges and data

error-route-only:
  nodes: [{id: start, typeId: core.noop}, {id: on-fail, typeId: core.noop}]
  edges: [{from: start, to: on-fail, triggerRule: any_failed}]
all-terminals-skipped:
  nodes: [{id: check, typeId: core.identity, inputs: *payload}, {id: act, typeId: core.noop}]
  edges: [{from: check, to: act, condition: {type: truthy, left: payload.ok}}]
  variables: *payloadVariable
edge-conditions:
  nodes:
    - {id: check, typeId: core.identity, inputs: *payload}
    - {id: equals, typeId: core.noop}
    - {id: notEquals, typeId: core.noop}
    - {id: contains, typeId: core.noop}
    - {id: regex, typeId: core.noop}
    - {id: truthy, typeId: core.noop}
    - {id: falsy, typeId: core.noop}
  edges:
    - {from: check, to: equals, condition: {type: equals, left: payload.text, right: plum}}
    - {from: check, to: notEquals, condition: {type: notEquals, left: payload.text, right: plum}}
    - {from: check, to: contains, condition: {type: contains, left: payload.text, right: lu}}
    - {from: check, to: regex, condition: {type: regex, left: payload.text, right: "^pl"}}
    - {from: check, to: truthy, condition: {type: truthy, left: payload.v}}
    - {from: check, to: falsy, condition: {type: falsy, left: payload.v}}
  variables: *payloadVariable
trigger-rules:
  nodes:
    - &gate {id: gate, typeId: core.approvalGate, config: {title: Go ahead?, actions: [accept, reject]}}
    - {id: all_success, typeId: core.noop}
    - {id: any_success, typeId: core.noop}
    - {id: all_complete, typeId: core.noop}
    - {id: none_failed, typeId: core.noop}
    - {id: any_failed, typeId: core.noop}
  edges:
    - {from: gate, to: all_success, triggerRule: all_success}
    - {from: gate, to: any_success, triggerRule: any_success}
    - {from: gate, to: all_complete, triggerRule: all_complete}
    - {from: gate, to: none_failed, triggerRule: none_failed}
    - {from: gate, to: any_failed, triggerRule: any_failed}
ports:
  nodes:
    - {id: first, typeId: core.identity, inputs: {word: {type: static, value: plum}}}
    - id: second
      typeId: core.identity
      inputs:
        linked: {type: connection, nodeId: first, outputKey: word}
        count: {type: variable, variableName: count}
  edges: [{from: first, to: second}]
  variables: [{name: count, type: number, defaultValue: 7}]
sensitive:
  nodes:
    - {id: echo, typeId: core.identity, inputs: {pin: {type: variable, variableName: pin}}, outputSensitivity: {pin: true}}
    - {id: matched, typeId: core.noop}
  edges: [{from: echo, to: matched, condition: {type: equals, left: pin, right: not-for-the-log}}]
  variables: [{name: pin, type: string, sensitive: true, defaultValue: not-for-the-log}]

# Approvals

approval:
  nodes: [*gate]
approval-refine:
  nodes: [&refinable {id: gate, typeId: core.approvalGate, config: {title: Good enough?, actions: [accept, reject, refine]}}]
approval-edit-accept:
  nodes: [{id: gate, typeId: core.approvalGate, config: {title: Edit or accept, actions: [accept, reject, edit-accept]}}]
approval-ask:
  nodes: [{id: gate, typeId: core.approvalGate, config: {title: Any questions?, actions: [accept, reject, ask]}}]
approval-approvers:
  nodes:
    - id: gate
      typeId: core.approvalGate
      config: {title: For one approver, actions: [accept, reject], approversList: ["urn:conformance:listed-approver"]}
approval-timeout:
  nodes: [{id: gate, typeId: core.approvalGate, config: {title: Left to lapse, actions: [accept, reject], timeoutMs: 1500}}]
approval-timeout-long:
  nodes: [{id: gate, typeId: core.approvalGate, config: {title: Left to lapse, actions: [accept, reject], timeoutMs: 8000}}]
approval-timeout-approve:
  nodes:
    - {id: gate, typeId: core.approvalGate, config: {title: Left to lapse, actions: [accept, reject], timeoutMs: 1500, onTimeout: approve}}
approval-reject-routed:
  nodes: [*gate, {id: on-reject, typeId: core.noop}, {id: on-accept, typeId: core.noop}]
  edges: [{from: gate, to: on-reject, triggerRule: any_failed}, {from: gate, to: on-accept}]
approval-reject-loopback:
  nodes: [{id: start, typeId: core.noop}, *gate, {id: revise, typeId: core.noop}]
  edges:
    - {from: start, to: gate, triggerRule: any_success}
    - {from: gate, to: revise, triggerRule: any_failed}
    - {from: revise, to: gate, triggerRule: any_success}
interrupt-quorum:
  nodes:
    - id: gate
      typeId: core.approvalGate
      config: {title: Three must agree, actions: [accept, reject], requiredApprovals: 3, rejectionPolicy: majority}
interrupt-quorum-veto:
  nodes: [{id: gate, typeId: core.approvalGate, config: {title: Two must agree, actions: [accept, reject], requiredApprovals: 2}}]
interrupt-auth-required:
  nodes:
    - id: gate
      typeId: core.approvalGate
      config: {title: Sign in to decide, actions: [accept, reject], profile: openwop-interrupt-auth-required}
loopback-refine:
  nodes: &draftAndReview [{id: draft, typeId: core.identity}, *refinable, {id: apply, typeId: core.noop}]
  edges:
    - {from: draft, to: gate}
    - {id: again, from: gate, to: draft, loopback: {"on": refine, maxIterations: 2, historyInput: rounds}}
    - {from: gate, to: apply}
loopback-history:
  nodes: [{id: draft, typeId: core.identity, inputs: *payload}, *refinable]
  edges:
    - {from: draft, to: gate}
    - {id: again, from: gate, to: draft, loopback: {"on": refine, maxIterations: 1, historyInput: rounds}}
  variables: *payloadVariable
loopback-refine-fail:
  nodes: *draftAndReview
  edges:
    - {from: draft, to: gate}
    - {id: again, from: gate, to: draft, loopback: {"on": refine, maxIterations: 1, historyInput: rounds, onExhausted: fail}}
    - {from: gate, to: apply}

# Other interrupts

clarification:
  nodes: [{id: ask, typeId: core.clarificationGate, config: {questions: [{id: q1, question: Which colour?}]}}]
interrupt-external-event:
  nodes:
    - id: wait-for-external
      typeId: core.interrupt
      config:
        kind: external-event
        data: {eventType: conformance.external.completed, correlation: {orderId: fixture-order-1, status: completed}}
        timeoutMs: 60000
interrupt-custom:
  nodes:
    - id: count
      typeId: core.interrupt
      config:
        kind: custom
        data: {customKind: conformance.count, payload: {shelf: 4}}
        resumeSchema: {type: object, required: [total], properties: {total: {type: integer}}}

# Sub-workflows

subworkflow-child:
  nodes: [{id: work, typeId: core.noop}]
  variables: [{name: childResult, type: string, defaultValue: child-completed}]
subworkflow-parent:
  nodes:
    - {id: subwf-call, typeId: core.subWorkflow, config: {workflowId: conformance-subworkflow-child, outputMapping: {childOutcome: childResult}}}
subworkflow-skip-parent:
  nodes: [{id: subwf-call, typeId: core.subWorkflow, config: {workflowId: conformance-error-route-only}}]
subworkflow-fail-parent:
  nodes: [{id: subwf-call, typeId: core.subWorkflow, config: {workflowId: conformance-failure}}]
  settings: *noRetry
subworkflow-absorb:
  nodes: [{id: subwf-call, typeId: core.subWorkflow, config: {workflowId: conformance-failure, onChildFailure: absorb}}]
subworkflow-input-mapping-child:
  nodes: [{id: work, typeId: core.noop}]
  variables: [{name: receivedPrdId, type: string, defaultValue: baked-in}]
subworkflow-input-mapping:
  nodes: &mapsInput
    - id: subwf-call
      typeId: core.subWorkflow
      config: {workflowId: conformance-subworkflow-input-mapping-child, inputMapping: {receivedPrdId: currentPrdId}}
  variables: [{name: currentPrdId, type: string, defaultValue: prd-1}]
subworkflow-input-mapping-no-default:
  nodes: *mapsInput
  variables: [{name: currentPrdId, type: string}]
interrupt-parent-child-cancel-child:
  nodes: [{id: child-gate, typeId: core.approvalGate, config: {title: Cancelled with its parent, actions: [accept, reject]}}]
interrupt-parent-child-cancel:
  nodes: [{id: spawn-child, typeId: core.subWorkflow, config: {workflowId: conformance-interrupt-parent-child-cancel-child}}]

# Replay

replay-side-effect:
  nodes:
    - &hold {id: wait, typeId: core.conformance.hold, inputs: *delayPort}
    - &effect {id: effect, typeId: core.conformance.side-effect}
  edges: [{from: wait, to: effect}]
  variables: *longDelay
replay-ordinal-loop:
  nodes: [{id: start, typeId: core.noop}, *effect, *hold]
  edges:
    - {from: start, to: effect, triggerRule: any_success}
    - {from: effect, to: wait}
    - {from: wait, to: effect, triggerRule: any_success}
  variables: *longDelay
