# What the protocol's bodies look like, as JSON Schema. A name with a dot is
# the payload of the event type of that name.
$defs:
  text: &text {type: string}
  filled: &filled {type: string, minLength: 1}
  texts: &texts {type: array, items: *text}
  object: &object {type: object}
  boolean: &boolean {type: boolean}
  count: &count {type: integer, minimum: 0}
  positive: &positive {type: integer, minimum: 1}
  time: &time {type: string, format: date-time}
  version: &version {type: string, pattern: '^(0|[1-9]\d*)\.(0|[1-9]\d*)$'}
  bound: &bound {type: string, pattern: '^(anon:)?[\w.-]{1,128}/[\w.-]{16,128}$'}
  opaque: &opaque {type: string, pattern: '^[\w.~-]{16,128}$'}
  name: &name {type: string, pattern: '^[\w.~:-]{1,128}$'}
  status: &status
    enum: [pending, running, paused, waiting-approval, waiting-input, waiting-external, cancelling, completed, failed, cancelled]
  closed: &closed {type: object, additionalProperties: false}
  extensible: &extensible {type: object, additionalProperties: false, patternProperties: {'^(openwop-|x-|vendor\.)': {}}}

  error: &error
    <<: *closed
    required: [error, message]
    properties:
      error: *filled
      message: *filled
      details: {type: object, propertyNames: {not: {pattern: '^retryAfter'}}}
  failure: &failure
    <<: *extensible
    required: [code, message]
    properties: {code: *filled, message: *filled, details: *object, retryable: *boolean}

  # Discovery

  discovery:
    type: object
    required: [protocolVersions, preferredVersion]
    properties:
      protocolVersions: {type: array, minItems: 1, uniqueItems: true, items: *version}
      preferredVersion: *version
      minClientVersion: *version
      engineVersion: *count
      fixtures: *texts
      limits:
        required: [clarificationRounds]
        properties:
          clarificationRounds: *count
          maxRunDurationMs: {type: integer, minimum: 1000}
          maxStreamAgeSec: {type: integer, minimum: 15}
          schemaRounds: false
          envelopesPerTurn: false
      interrupt:
        required: [tokenAlgs]
        properties: {tokenAlgs: {const: [hs256]}, refKinds: {items: {enum: [principal, group, role]}}, callbackDelivery: *boolean}
      webhooks:
        required: [signatureAlgorithms]
        properties:
          signatureAlgorithms: {type: array, contains: {const: v1}, items: {enum: [v1, standard-webhooks-1]}}
          retryPolicy:
            <<: *closed
            required: [maxAttempts, backoff]
            properties: {maxAttempts: *positive, backoff: {enum: [none, fixed, exponential]}, maxElapsedMs: *positive}
          deadLetter:
            <<: *closed
            required: [retentionDays, maxPageSize]
            properties: {retentionDays: *positive, maxPageSize: &pageSize {type: integer, minimum: 1, maximum: 1000}}
          secretRotation:
            <<: *closed
            required: [overlapSeconds]
            properties: {overlapSeconds: {type: integer, minimum: 60, maximum: 604800}}
      auth: {required: [lanes], properties: {lanes: {type: array, minItems: 1}}}
      runList: {required: [maxPageSize], properties: {maxPageSize: *pageSize, filters: {items: {enum: [workflowId, status]}}}}
      replay: {required: [modes, effectSeamsManifest], properties: {modes: *texts, effectSeamsManifest: {const: /host/effect-seams}}}
      subWorkflow: {properties: {inputMapping: *boolean}}
      loopback:
        required: [maxIterations, maxHistoryEntryBytes]
        properties: {maxIterations: *positive, maxHistoryEntryBytes: {type: integer, minimum: 4096}}
      feedback: {properties: {targets: {items: {enum: [run, event, node]}}, signals: {items: &signal {enum: [rating, correction, label, flag]}}}}
      production:
        properties:
          backpressure: {properties: {inflightCap: *positive, retryAfterSeconds: {type: integer, minimum: 0, maximum: 86400}}}
          retention: {properties: {minWindowSeconds: {type: integer, minimum: 604800}}}
      auditLogIntegrity:
        required: [checkpointSignatureAlgorithm, checkpointPublicKey, checkpointIntervalEntries, checkpointIntervalSeconds]
        properties: {checkpointSignatureAlgorithm: {const: ed25519}, checkpointIntervalEntries: *positive, checkpointIntervalSeconds: *positive}
      a2a: {properties: {supportedTransports: false}}
      mcp: {properties: {supportedTransports: false, profiles: {items: {pattern: '^mcp-\d{4}-\d\d-\d\d$'}}}}
  family:
    type: object
    required: [status, since, witness]
    properties:
      status: {enum: [stable, experimental, deprecated]}
      since: *version
      witness: {enum: [witnessable-unaided, witnessable-gated, seam-gated, claims-check, negative-existence]}
      supported: false
  lane:
    type: object
    required: [lane, issuers, revocation, minimumAssurance]
    properties:
      lane: &laneName {enum: [api-key, oauth2, oidc, mtls, saml, scim, ldap, workload, session, anonymous]}
      issuers: {type: array, minItems: 1, items: *filled}
    allOf:
      - if: {properties: {lane: {const: api-key}}}
        then: {properties: {revocation: {const: next-request}}}
      - if: {properties: {lane: {enum: [oauth2, oidc]}}}
        then:
          required: [revocationWindowSeconds]
          properties: {revocation: {enum: [exp-and-recheck, exp-only]}, revocationWindowSeconds: *positive}
  workflow:
    type: object
    required: [id, name, version, nodes, edges, triggers, variables, metadata, settings]
    properties:
      id: {type: string, pattern: '^[a-z][a-z0-9_-]{0,127}$'}
      version: *text
      nodes: {type: array, minItems: 1, items: {required: [id, typeId, name, position, config, inputs]}}
      edges: {type: array, items: {required: [id, sourceNodeId, targetNodeId]}}
      triggers: {type: array, items: {required: [id, type]}}
      variables: {type: array, items: {required: [name, type]}}

  # Runs

  subject:
    <<: *closed
    required: [issuer, subjectId, tenant, lane, kind]
    properties:
      issuer: {type: string, pattern: '^\S+$', maxLength: 1024}
      subjectId: {type: string, pattern: '^[^\s/]{1,256}$'}
      tenant: *name
      lane: *laneName
      kind: {enum: [user, agent, anonymous, workload]}
      actor: &subject {$ref: '#/$defs/subject'}
      keyClass: *text
  owner: &owner
    <<: *closed
    required: [tenant, subject]
    properties: {tenant: *name, workspace: *name, subject: *subject}
  created:
    type: object
    required: [runId, status, eventsUrl]
    properties:
      runId: *bound
      status: {enum: [pending, running, waiting-approval, waiting-input, waiting-external]}
      eventsUrl: *filled
      statusUrl: *filled
  snapshot: &snapshot
    <<: *closed
    required: [runId, workflowId, status, owner, eventLogSchemaVersion]
    properties:
      runId: *bound
      workflowId: *name
      status: *status
      owner: *owner
      eventLogSchemaVersion: {type: integer, minimum: 2}
      engineVersion: *count
      currentNodeId: *name
      error: {<<: *closed, required: [code, message], properties: {code: *filled, message: *filled, details: *object}}
      startedAt: *time
      completedAt: *time
      parentRunId: *bound
      tags: *texts
      compensationStatus: *text
      inputs: *object
      variables: *object
      channels: *object
      nodeStates: *object
      configurable: *object
      metadata: *object
      extensions: *object
      metrics: *object
      agent: {}
      runOrchestrator: {}
  runPage:
    <<: *closed
    required: [runs]
    properties: {runs: {type: array, items: *snapshot}, nextCursor: &cursor {type: string, minLength: 1, maxLength: 2048}}
  cancelled: {type: object, required: [runId, status], properties: {runId: *bound, status: &ending {enum: [cancelling, cancelled]}}}
  bulkCancelled:
    type: object
    required: [results]
    properties: {results: {type: array, items: {required: [runId, ok], properties: {ok: *boolean, status: *ending, error: *error}}}}
  paused: {type: object, required: [runId, status], properties: {runId: *bound, status: {const: paused}, pausedAt: *time}}
  resumed: {type: object, required: [runId, status], properties: {runId: *bound, status: {const: running}, resumedAt: *time}}
  resolved: {type: object, required: [runId, nodeId, status], properties: {runId: *bound, nodeId: *name, status: *status}}
  forked:
    type: object
    required: [runId, sourceRunId, mode, status, eventsUrl]
    properties: {runId: *bound, sourceRunId: *bound, fromSeq: *count, mode: {enum: [replay, branch]}, status: *status}
  diff:
    <<: *closed
    required: [a, b, eventDiffs, stateDiff]
    properties:
      a: *text
      b: *text
      divergedAtSeq: {type: [integer, "null"]}
      stateDiff: *object
      truncated: *boolean
      eventDiffs:
        type: array
        items: {<<: *closed, required: [seq, op], properties: {seq: *count, op: {enum: [added, removed, changed]}, aEvent: *object, bEvent: *object}}
  ledger:
    <<: *closed
    required: [runId, effects]
    properties:
      runId: *bound
      effects:
        type: array
        items:
          <<: *closed
          required: [effectId, nodeId, attempt, keying, state, at]
          properties:
            effectId: *bound
            nodeId: *name
            attempt: *positive
            keying: {enum: [business-identity, activity-recipe]}
            state: {enum: [claimed, completed, released, escaped]}
            at: *time
            invocationId: *text
            providerKey: {type: string, not: {pattern: '(?i)secret|password|bearer |^sk[-_]'}}
  seams:
    type: object
    required: [manifestVersion, host, seams]
    properties:
      manifestVersion: {const: "1"}
      host: {type: object, required: [name, build]}
      seams:
        type: array
        minItems: 1
        items:
          required: [seam, kind, guarded, guardedBy]
          properties:
            kind: {enum: [http, smtp, queue, storage, provider-sdk, webhook-fanout, other]}
            guarded: {const: true}
            guardedBy: *filled
          if: {properties: {kind: {const: other}}}
          then: {required: [note]}
  annotation: &annotation
    <<: *closed
    required: [annotationId, target, signal, actor, createdAt]
    properties:
      annotationId: *filled
      target: {<<: *closed, required: [runId], properties: {runId: *bound, eventId: *opaque, nodeId: *name}}
      signal: {<<: *closed, required: [kind], properties: {kind: *signal, rating: *positive, label: *text, correction: *text}}
      actor: {<<: *closed, required: [principalRef], properties: {principalRef: *filled}}
      note: *text
      createdAt: *time
  annotations: {type: object, required: [annotations], properties: {annotations: {type: array, items: *annotation}}}
  audit:
    <<: *closed
    required: [fromSeq, toSeq, chainValid, checkpoints, anomalies]
    properties:
      fromSeq: *count
      toSeq: *count
      chainValid: *boolean
      checkpointsValid: *boolean
      anomalies: {type: array}
      checkpoints:
        type: array
        items:
          <<: *closed
          required: [checkpoint, atSequence, merkleRoot, signature]
          properties: {checkpoint: *filled, atSequence: *count, merkleRoot: *filled, signature: *filled}

  # Webhooks

  subscription: {type: object, required: [webhookId], properties: {webhookId: *bound, secret: *filled, signatureAlgorithms: *texts}}
  rotated: {type: object, required: [rotatedAt, previousSecretExpiresAt], properties: {rotatedAt: *time, previousSecretExpiresAt: *time}}
  delivery: {<<: *closed, required: [runId, event], properties: {runId: *bound, workspaceId: *name, event: *object}}
  verification:
    <<: *closed
    required: [type, challenge]
    properties: {type: {const: openwop.webhook.verification}, challenge: {type: string, pattern: '^[\w-]{22,128}$'}}
  messageId: {type: string, pattern: '^[\w-]{16,128}$'}
  deadLetters:
    <<: *closed
    required: [deliveries]
    properties:
      nextCursor: *cursor
      deliveries:
        type: array
        items:
          <<: *closed
          required: [deliveryId, webhookId, runId, eventId, eventType, attempts, deadLetteredAt, expiresAt, reason]
          properties:
            deliveryId: *bound
            webhookId: *bound
            runId: *bound
            eventId: *opaque
            eventType: *filled
            attempts: *positive
            deadLetteredAt: *time
            expiresAt: *time
            reason: {enum: [retries_exhausted, payload_unprojectable]}
            lastStatus: *positive

  # Events

  poll:
    <<: *closed
    required: [runId, events, lastSequence, status, isTerminal]
    properties: {runId: *bound, events: {type: array}, lastSequence: {type: integer, minimum: -1}, status: *status, isTerminal: *boolean}
  event:
    <<: *closed
    required: [eventId, runId, type, payload, timestamp, sequence, schemaVersion]
    properties:
      eventId: *opaque
      runId: *bound
      type: *filled
      payload: {}
      timestamp: *time
      sequence: *count
      schemaVersion: *positive
      nodeId: *name
      engineVersion: *count
      causationId: *opaque
  run.started:
    <<: *extensible
    required: [workflowId, owner]
    properties:
      workflowId: *name
      owner: *owner
      inputs: *object
      transport: {enum: [rest, mcp, a2a, ui]}
      engineVersion: *count
      tags: *texts
      metadata: *object
  run.completed:
    <<: *extensible
    required: [outputs]
    properties: {outputs: *object, durationMs: *count, skippedTerminals: {type: array, minItems: 1, uniqueItems: true, items: *name}}
  run.failed: {<<: *extensible, required: [error], properties: {error: *failure, failedNodeId: *name, durationMs: *count}}
  run.cancelled: {<<: *extensible, properties: {reason: *text, cancelledBy: *text, durationMs: *count, parentRunId: *bound}}
  run.paused:
    <<: *extensible
    properties: {reason: *text, drainPolicy: {enum: [immediate, drain-current-node]}, interruptedNodeId: *name, interruptedAttempt: *positive}
  run.resumed: *object
  node.started:
    <<: *extensible
    required: [nodeId, typeId]
    properties: {nodeId: *name, typeId: {type: string, pattern: '^[a-z][a-z0-9_-]*(\.[a-z][\w-]*)+(@.+)?$'}, attempt: *count}
  node.completed:
    <<: *extensible
    required: [nodeId]
    properties: {nodeId: *name, outputs: *object, durationMs: *count, loopback: {required: [edgeId, targetNodeId, round, rearmed]}}
  node.failed: {<<: *extensible, required: [nodeId, error], properties: {nodeId: *name, error: *failure, attempts: *positive}}
  node.retried:
    <<: *extensible
    required: [nodeId, attempt]
    properties: {nodeId: *name, attempt: *positive, delayMs: *count, lastError: *failure}
  node.skipped: &nodeEnded {<<: *extensible, required: [nodeId], properties: {nodeId: *name, reason: *text}}
  node.cancelled: *nodeEnded
  node.suspended:
    <<: *extensible
    required: [nodeId, interruptId]
    properties: {nodeId: *name, interruptId: *bound, kind: *filled, key: *filled, reason: &reason {type: string, minLength: 1, maxLength: 64}}
  node.resumed: {<<: *extensible, required: [nodeId], properties: {nodeId: *name, interruptId: *bound, resumeValue: {}}}
  interrupt.requested:
    <<: *closed
    required: [kind, key, data]
    properties: {kind: *filled, key: {type: string, minLength: 1, maxLength: 256}, data: *object, resumeSchema: {}, timeoutMs: *count}
    allOf:
      - if: {properties: {kind: {const: approval}}}
        then:
          properties:
            data:
              <<: *closed
              required: [artifactId, artifactType, title, actions]
              properties:
                artifactId: *filled
                artifactType: *filled
                title: *filled
                actions: {type: array, minItems: 1, uniqueItems: true, items: {enum: [accept, reject, refine, edit-accept, ask]}}
                description: *text
                artifactData: {}
                requiredApprovals: *positive
                rejectionPolicy: {enum: [single-veto, majority]}
                approversList: *texts
                approverGroupRefs: *texts
                approverRoleRefs: *texts
                audience: *object
                overrideBypassesQuorum: *boolean
                onTimeout: {enum: [reject, approve, escalate]}
                loopback: {required: [round, maxIterations, exhausted]}
      - if: {properties: {kind: {const: clarification}}}
        then:
          properties:
            data:
              <<: *closed
              required: [questions]
              properties: {questions: {type: array, minItems: 1, items: {required: [id, question]}}, contextType: *text, form: {}}
      - if: {properties: {kind: {const: external-event}}}
        then: {properties: {data: {<<: *closed, required: [eventType, correlation], properties: {eventType: *filled, correlation: *object}}}}
      - if: {properties: {kind: {const: custom}}}
        then: {properties: {data: {<<: *closed, required: [customKind], properties: {customKind: *filled, payload: {}}}}}
  interrupt.resolved:
    <<: *extensible
    required: [nodeId, interruptId]
    properties:
      nodeId: *name
      interruptId: *bound
      kind: *filled
      resumeValue: {}
      resolvedBy: *subject
      resolvedVia: *object
      action: {enum: [accept, reject, refine, edit-accept, timeout]}
      decision: {enum: [granted, rejected, overridden]}
      reason: *reason
      refineFeedback: {required: [scope]}
      editedArtifactData: {}
  cap.breached:
    <<: *extensible
    required: [kind, limit, observed]
    properties: {kind: *filled, limit: {type: number}, observed: {type: number}, nodeId: *name}
  variable.changed: {<<: *extensible, required: [name], properties: {name: *filled, previous: {}, next: {}, nodeId: *name}}
  workflow.loopback-limit: {type: object, required: [nodeId, iterations]}
  replay.diverged: {type: object, required: [sourceRunId, atSequence], properties: {sourceRunId: *bound, atSequence: *count}}
