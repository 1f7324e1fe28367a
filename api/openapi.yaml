# The server reads its routes, scopes and request rules from this file, and users
# generate clients from it. api/doc.go has the rules for editing it.
openapi: 3.1.0
info:
  title: wophost
  version: "2.0"
  description: |
    The OpenWOP v2 operations that this host serves (tagged `OpenWOP`), and its own.

    A tenant-bound id is `tenant/opaque` in a body, and `tenant~2Fopaque` or `tenant%2Fopaque` in a URL.
    A request body is at most 1 MiB and 64 levels deep. Every failure is an `Error`, whose code fixes the status.
servers:
  - url: .
tags:
  - {name: OpenWOP, description: Defined by the protocol.}
  - {name: Approvals, description: Approvals as an asker or an approver sees them.}
  - {name: Admin, description: One tenant's settings.}
  - {name: Agents, description: Tool calls that wait for a person.}
  - {name: Hooks, description: Runs started by signed messages.}
  - {name: Host, description: Health and published documents.}
  - {name: Deliveries, description: What the host sends to your servers.}

paths:
  /.well-known/openwop:
    get:
      operationId: getCapabilities
      summary: Discover what this host serves, and its limits
      tags: [OpenWOP]
      security: []
      parameters:
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {description: The discovery document., content: {application/json: {schema: {$ref: "#/components/schemas/Capabilities"}}}}
        "304": {$ref: "#/components/responses/NotModified"}
        default: {$ref: "#/components/responses/Error"}

  /openapi.json:
    get:
      operationId: getOpenApiSpec
      summary: Read this document
      tags: [OpenWOP]
      security: []
      parameters:
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {description: An OpenAPI 3.1 document., content: {application/json: {schema: {type: object, additionalProperties: true, required: [openapi, paths]}, example: {openapi: 3.1.0, paths: {}}}}}
        "304": {$ref: "#/components/responses/NotModified"}
        default: {$ref: "#/components/responses/Error"}

  /workflows/{workflowId}:
    get:
      operationId: getWorkflow
      summary: Read a workflow's definition
      tags: [OpenWOP]
      security: [bearer: ["manifest:read"]]
      parameters:
        - $ref: "#/components/parameters/WorkflowId"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/Workflow"}
        "304": {$ref: "#/components/responses/NotModified"}
        default: {$ref: "#/components/responses/Error"}

  /runs:
    post:
      operationId: createRun
      summary: Start a run
      tags: [OpenWOP]
      security: [bearer: ["runs:create"]]
      parameters:
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Prefer"
        - name: OpenWOP-Dedup
          in: header
          description: Refuse with 409 `run_already_active` while another run with this `scopeId` is active.
          schema: {type: string, enum: [enforce]}
        - name: OpenWOP-Force-Engine-Version
          in: header
          description: For test keys, which this host does not issue. Always 403.
          schema: {type: string}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CreateRun"}}}}
      responses:
        "201": {description: "The run is durable. Without `Prefer: wait`, the status is never a terminal one.", content: {application/json: {schema: {$ref: "#/components/schemas/CreatedRun"}}}}
        default: {$ref: "#/components/responses/Error"}
      callbacks:
        interrupt:
          "{$request.body#/callbackUrl}":
            post:
              operationId: interruptCallback
              summary: Hear that a run waits
              description: Sent for each interrupt of the run or its children, and for reminders and questions. It is signed with the secret at `/admin/callback-secret`.
              tags: [Deliveries]
              security: []
              parameters: &signed
                - $ref: "#/components/parameters/SenderId"
                - $ref: "#/components/parameters/EventType"
                - $ref: "#/components/parameters/Timestamp"
                - $ref: "#/components/parameters/Signature"
                - $ref: "#/components/parameters/SignatureAlgorithm"
                - $ref: "#/components/parameters/MessageId"
                - $ref: "#/components/parameters/StripeSignature"
                - $ref: "#/components/parameters/StandardId"
                - $ref: "#/components/parameters/StandardTimestamp"
                - $ref: "#/components/parameters/StandardSignature"
              requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Callback"}}}}
              responses:
                2XX: {description: It was received. Any other answer is retried.}
    get:
      operationId: listRuns
      summary: List runs, newest first
      tags: [OpenWOP]
      security: [bearer: ["runs:read"]]
      parameters:
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageCursor"
        - {name: workflowId, in: query, schema: {$ref: "#/components/schemas/Name"}}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/RunStatus"}}
        - {name: tag, in: query, description: This host's own filter., schema: {type: string, maxLength: 256}}
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/RunPage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /runs:bulk-cancel:
    post:
      operationId: bulkCancelRuns
      summary: Cancel up to 100 runs
      tags: [OpenWOP]
      security: [bearer: ["runs:cancel"]]
      parameters:
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/BulkCancel"}}}}
      responses:
        "200": {description: One result for each id in the order asked., content: {application/json: {schema: {$ref: "#/components/schemas/BulkCancelResults"}}}}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}:
    get:
      operationId: getRun
      summary: Read a run's snapshot
      tags: [OpenWOP]
      security: [bearer: ["runs:read"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {description: The snapshot. Its ETag changes with each event., content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
        "304": {$ref: "#/components/responses/NotModified"}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}/events:
    get:
      operationId: streamRunEvents
      summary: Follow a run as server-sent events
      description: Each frame's `id` is the event's sequence. The host closes the stream after the run's last event.
      tags: [OpenWOP]
      security: [bearer: ["runs:read"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - $ref: "#/components/parameters/Version"
        - name: streamMode
          in: query
          description: "`values`, or a comma-separated list of `updates` (the default), `messages` and `debug`."
          schema: {type: string}
        - name: bufferMs
          in: query
          description: Gather events for this long and send them as one `batch` frame. Snapshots are never batched.
          schema: {type: integer, minimum: 0, maximum: 5000}
        - name: Last-Event-ID
          in: header
          description: Send only the events after this sequence.
          schema: {type: integer, minimum: 0}
      responses:
        "200":
          description: Frames whose data is an `Event`, an array of them, or a `Run`.
          content:
            text/event-stream:
              schema: {type: string}
              example: |
                id: 7
                event: run.completed
                data: {"eventId":"k3Jd8sLq0PzX5vNb2RtYw7","runId":"acme/0Tq7mXc4LbN9sVd2KpWz1e","type":"run.completed","payload":{"outputs":{}},"timestamp":"2027-01-04T09:41:00.000Z","sequence":7,"schemaVersion":1}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}/events/poll:
    get:
      operationId: pollRunEvents
      summary: Read a run's events, waiting if there are none yet
      tags: [OpenWOP]
      security: [bearer: ["runs:read"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - $ref: "#/components/parameters/Version"
        - {name: afterSequence, in: query, description: Exclusive. Leave it out to get event 0., schema: {type: integer, minimum: 0}}
        - {name: timeout, in: query, description: "The longest wait in seconds. An idle poll answers just before it.", schema: {type: integer, minimum: 1, maximum: 60, default: 30}}
      responses:
        "200": {description: Every event from the cursor to `lastSequence`., content: {application/json: {schema: {$ref: "#/components/schemas/EventPage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}/cancel:
    post:
      operationId: cancelRun
      summary: Cancel a run
      tags: [OpenWOP]
      security: [bearer: ["runs:cancel"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Cancel"}}}}
      responses:
        "200": {description: The run is cancelled or is cancelling., content: {application/json: {schema: {$ref: "#/components/schemas/RunChange"}, example: {runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, status: cancelled}}}}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}:pause:
    post:
      operationId: pauseRun
      summary: Pause a run
      tags: [OpenWOP]
      security: [bearer: ["runs:cancel"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Pause"}}}}
      responses:
        "202": {description: The run is paused., content: {application/json: {schema: {$ref: "#/components/schemas/RunChange"}, example: {runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, status: paused, pausedAt: "2027-01-04T09:30:00.000Z"}}}}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}:resume:
    post:
      operationId: resumeRun
      summary: Resume a paused run
      tags: [OpenWOP]
      security: [bearer: ["runs:cancel"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Resume"}}}}
      responses:
        "202": {description: The run is running., content: {application/json: {schema: {$ref: "#/components/schemas/RunChange"}, example: {runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, status: running, resumedAt: "2027-01-04T09:41:00.000Z"}}}}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}:fork:
    post:
      operationId: forkRun
      summary: Replay a run, or branch from a point in it
      description: A branch that would carry a granted restricted gate into the new run also needs `admin`.
      tags: [OpenWOP]
      security: [bearer: ["runs:create", "runs:read"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Fork"}}}}
      responses:
        "201": {description: The new run., content: {application/json: {schema: {$ref: "#/components/schemas/ForkedRun"}}}}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}:diff:
    get:
      operationId: diffRun
      summary: Compare the logs of two runs
      tags: [OpenWOP]
      security: [bearer: ["runs:read"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - $ref: "#/components/parameters/Version"
        - {name: against, in: query, required: true, schema: {$ref: "#/components/schemas/IdInUrl"}}
      responses:
        "200": {description: The differences apart from ids and times., content: {application/json: {schema: {$ref: "#/components/schemas/RunDiff"}}}}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}/effects:
    get:
      operationId: getRunEffects
      summary: List each attempt at an outside effect
      tags: [OpenWOP]
      security: [bearer: ["runs:read"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - $ref: "#/components/parameters/Version"
      responses:
        "200": {description: The ledger., content: {application/json: {schema: {$ref: "#/components/schemas/EffectLedger"}}}}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}/artifacts/{artifactId}:
    get:
      operationId: getArtifact
      summary: Read an artifact that a gate showed
      tags: [OpenWOP]
      security: [bearer: ["artifacts:read"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - {name: artifactId, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/Version"
      responses:
        "200":
          description: The artifact as it last stood, in A2A's form if `Accept` names that.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Artifact"}}
            application/a2a+json: {schema: {$ref: "#/components/schemas/A2AArtifact"}}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}/annotations:
    parameters:
      - $ref: "#/components/parameters/RunId"
      - $ref: "#/components/parameters/Version"
    post:
      operationId: createAnnotation
      summary: Leave feedback on a run, an event or a node
      tags: [OpenWOP]
      security: [bearer: ["runs:annotate"]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CreateAnnotation"}}}}
      responses:
        "201": {description: The annotation. It is no part of the run's log., content: {application/json: {schema: {$ref: "#/components/schemas/Annotation"}}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listAnnotations
      summary: List a run's annotations
      tags: [OpenWOP]
      security: [bearer: ["runs:read"]]
      responses:
        "200": {description: Every annotation., content: {application/json: {schema: {$ref: "#/components/schemas/Annotations"}}}}
        default: {$ref: "#/components/responses/Error"}

  /runs/{runId}/interrupts/{nodeId}:
    post:
      operationId: resolveInterruptByRun
      summary: Answer the interrupt that a node waits on
      tags: [OpenWOP]
      security: [bearer: ["approvals:respond"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - {name: nodeId, in: path, required: true, schema: {$ref: "#/components/schemas/NodeId"}}
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Prefer"
      requestBody: {$ref: "#/components/requestBodies/Resolve"}
      responses:
        "200": {$ref: "#/components/responses/Resolved"}
        default: {$ref: "#/components/responses/Error"}

  /interrupts/{token}:
    parameters:
      - {name: token, in: path, required: true, description: The token from a callback. It is the only credential needed., schema: {type: string}}
      - $ref: "#/components/parameters/Version"
    get:
      operationId: inspectInterruptByToken
      summary: Read what an interrupt asks
      tags: [OpenWOP]
      security: []
      responses:
        "200": {description: The payload of `interrupt.requested`., content: {application/json: {schema: {$ref: "#/components/schemas/Interrupt"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: resolveInterruptByToken
      summary: Answer an interrupt with its token
      tags: [OpenWOP]
      security: []
      parameters: [$ref: "#/components/parameters/IdempotencyKey", $ref: "#/components/parameters/Prefer"]
      requestBody: {$ref: "#/components/requestBodies/Resolve"}
      responses:
        "200": {$ref: "#/components/responses/Resolved"}
        default: {$ref: "#/components/responses/Error"}

  /webhooks:
    post:
      operationId: registerWebhook
      summary: Subscribe a URL to events
      description: With `standard-webhooks-1`, the endpoint must first echo a signed challenge.
      tags: [OpenWOP]
      security: [bearer: ["webhooks:manage"]]
      parameters:
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RegisterWebhook"}}}}
      responses:
        "201": {description: The subscription. A generated secret is shown here only., content: {application/json: {schema: {$ref: "#/components/schemas/RegisteredWebhook"}}}}
        default: {$ref: "#/components/responses/Error"}

  /webhooks/{webhookId}:
    delete:
      operationId: unregisterWebhook
      summary: End a subscription
      tags: [OpenWOP]
      security: [bearer: ["webhooks:manage"]]
      parameters:
        - $ref: "#/components/parameters/WebhookId"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "204": {description: No further attempt will start.}
        default: {$ref: "#/components/responses/Error"}

  /webhooks/{webhookId}/rotate-secret:
    post:
      operationId: rotateWebhookSecret
      summary: Replace the secret of a Standard Webhooks subscription
      tags: [OpenWOP]
      security: [bearer: ["webhooks:manage"]]
      parameters:
        - $ref: "#/components/parameters/WebhookId"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ReplaceSecret"}}}}
      responses:
        "200": {description: Both secrets sign until the previous one expires., content: {application/json: {schema: {$ref: "#/components/schemas/Rotation"}}}}
        default: {$ref: "#/components/responses/Error"}

  /webhooks/{webhookId}/dead-letters:
    get:
      operationId: listWebhookDeadLetters
      summary: List the deliveries that ran out of attempts, newest first
      tags: [OpenWOP]
      security: [bearer: ["webhooks:manage"]]
      parameters:
        - $ref: "#/components/parameters/WebhookId"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageCursor"
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetterPage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /host/effect-seams:
    get:
      operationId: getEffectSeamManifest
      summary: List every outbound path, and what stops a replay from using it
      tags: [OpenWOP]
      security: [bearer: ["runs:read"]]
      parameters: [$ref: "#/components/parameters/Version"]
      responses:
        "200": {description: The manifest., content: {application/json: {schema: {$ref: "#/components/schemas/EffectSeams"}}}}
        default: {$ref: "#/components/responses/Error"}

  /audit/verify:
    get:
      operationId: verifyAuditLog
      summary: Check the tenant's audit chain and its signed checkpoints
      tags: [OpenWOP]
      security: [bearer: ["audit:read"]]
      parameters:
        - $ref: "#/components/parameters/Version"
        - {name: fromSeq, in: query, schema: {type: integer, minimum: 0, default: 0}}
        - {name: toSeq, in: query, description: Inclusive. The default is the end of the log., schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: The verdict., content: {application/json: {schema: {$ref: "#/components/schemas/AuditVerdict"}}}}
        default: {$ref: "#/components/responses/Error"}

  /approvals:
    get:
      operationId: listApprovals
      summary: List what waits for the caller, or their history
      description: >-
        Without `state`, it lists what waits for the caller's vote, and needs `approvals:respond`. With `state`, it also
        lists what they responded to and what they asked for, and with `audit:read` every request.
      tags: [Approvals]
      security: [bearer: []]
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageCursor"
        - $ref: "#/components/parameters/Search"
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - {name: state, in: query, description: "A request is `decided` once it has closed or the caller has voted on it.", schema: {type: string, enum: [open, decided, all]}}
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/ApprovalPage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /approvals/away:
    get:
      operationId: getAway
      summary: Read the caller's own absence
      tags: [Approvals]
      security: [bearer: ["approvals:respond"]]
      responses:
        "200": {description: It has no `away` when none is set., content: {application/json: {schema: {$ref: "#/components/schemas/Absence"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: setAway
      summary: Name the caller's stand-in for an absence
      tags: [Approvals]
      security: [bearer: ["approvals:respond"]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Away"}}}}
      responses:
        "200": {description: The absence., content: {application/json: {schema: {$ref: "#/components/schemas/Absence"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: clearAway
      summary: End the caller's absence
      tags: [Approvals]
      security: [bearer: ["approvals:respond"]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "200": {description: Votes that the stand-in has cast stand., content: {application/json: {schema: {$ref: "#/components/schemas/Absence"}}}}
        default: {$ref: "#/components/responses/Error"}

  /approvals/{approvalId}:
    get:
      operationId: getApproval
      summary: Read one approval, or wait for its outcome
      description: >-
        For a caller who has `runs:read`, made the request, may decide it or has responded. For a run's id,
        the outcome is `pending` while any gate may still be reached. A question or a reply ends the wait too.
      tags: [Approvals]
      security: [bearer: []]
      parameters:
        - {name: approvalId, in: path, required: true, description: An interrupt's id or its run's., schema: {$ref: "#/components/schemas/IdInUrl"}}
        - {name: wait, in: query, description: "The longest wait in seconds. An idle poll answers just before it.", schema: {type: integer, minimum: 0, maximum: 60}}
        - {name: asksSeen, in: query, description: "How many of `asks` the caller has read. If there are more, the answer comes at once.", schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: Only the outcome `approved` is a plain yes., content: {application/json: {schema: {$ref: "#/components/schemas/Approval"}}}}
        default: {$ref: "#/components/responses/Error"}

  /approvals/{approvalId}/replies:
    parameters: [{name: approvalId, in: path, required: true, description: An interrupt's id or its run's., schema: {$ref: "#/components/schemas/IdInUrl"}}]
    post:
      operationId: replyToApproval
      summary: Reply to a question
      description: For the requester, and for those who may decide.
      tags: [Approvals]
      security: [bearer: []]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Reply"}}}}
      responses:
        "200": {description: The asker is told., content: {application/json: {schema: {$ref: "#/components/schemas/Amended"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/approvals/{approvalId}/reassign:
    parameters: [{name: approvalId, in: path, required: true, description: An interrupt's id or its run's., schema: {$ref: "#/components/schemas/IdInUrl"}}]
    post:
      operationId: reassignApproval
      summary: Hand an open request to other people
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Reassign"}}}}
      responses:
        "200": {description: They are told., content: {application/json: {schema: {$ref: "#/components/schemas/Amended"}}}}
        default: {$ref: "#/components/responses/Error"}

  /mcp:
    post:
      operationId: postMCP
      summary: Speak the Model Context Protocol
      description: Streamable HTTP, without sessions. `tools/list` needs `manifest:read`, and `tools/call` needs `runs:create` and `runs:read`.
      tags: [Agents]
      security: [bearer: []]
      parameters:
        - {name: MCP-Protocol-Version, in: header, schema: {type: string}}
        - {name: Mcp-Method, in: header, schema: {type: string}}
        - {name: Mcp-Name, in: header, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: true, description: One JSON-RPC message.}, example: {jsonrpc: "2.0", id: 1, method: tools/list}}}}
      responses:
        "200":
          description: The JSON-RPC response. It is a stream if the request asks for progress.
          content:
            application/json: {schema: {type: object, additionalProperties: true}, example: {jsonrpc: "2.0", id: 1, result: {tools: []}}}
            text/event-stream: {schema: {type: string}}
        "202": {description: A notification was taken.}
        "400": {description: A JSON-RPC error., content: {application/json: {schema: {type: object, additionalProperties: true}, example: {jsonrpc: "2.0", id: 1, error: {code: -32600, message: invalid request}}}}}
        default: {$ref: "#/components/responses/Error"}

  /mcp/calls:
    post:
      operationId: askForToolCall
      summary: Ask for approval of a call to another server's tool
      description: The same caller's identical call joins the request that is open, until its result is claimed. `wophost mcp wrap` uses this.
      tags: [Agents]
      security: [bearer: [runs:create, runs:read]]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/AskForToolCall"}
      responses:
        "200": {description: The call., content: {application/json: {schema: {$ref: "#/components/schemas/ToolCall"}}}}
        default: {$ref: "#/components/responses/Error"}

  /mcp/calls/{runId}:
    parameters: [$ref: "#/components/parameters/RunId"]
    get:
      operationId: getToolCall
      summary: Read a tool call, or wait for it to change
      tags: [Agents]
      security: [bearer: [runs:read]]
      parameters: [{name: wait, in: query, description: Seconds to wait while the state is `waiting`., schema: {type: integer, minimum: 0, maximum: 60}}]
      responses:
        "200": {description: The call., content: {application/json: {schema: {$ref: "#/components/schemas/ToolCall"}}}}
        default: {$ref: "#/components/responses/Error"}

  /mcp/calls/{runId}/claim:
    parameters: [$ref: "#/components/parameters/RunId"]
    post:
      operationId: claimToolCall
      summary: Take the result of your ended call
      description: It succeeds once, and is `409 interrupt_already_resolved` after that. Run the tool only after a success.
      tags: [Agents]
      security: [bearer: [runs:create]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "204": {description: The result is yours alone.}
        default: {$ref: "#/components/responses/Error"}

  /mcp/calls/{runId}/withdraw:
    parameters: [$ref: "#/components/parameters/RunId"]
    post:
      operationId: withdrawToolCall
      summary: Withdraw your open call
      tags: [Agents]
      security: [bearer: [runs:create]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/WithdrawToolCall"}
      responses:
        "204": {description: "It is withdrawn, unless it has ended or is past its gate."}
        default: {$ref: "#/components/responses/Error"}

  /admin/webhooks:
    get:
      operationId: listWebhooks
      summary: List subscriptions with their health
      tags: [Admin]
      security: [bearer: [admin]]
      responses:
        "200": {description: Every subscription., content: {application/json: {schema: {$ref: "#/components/schemas/Webhooks"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/webhooks/{webhookId}:
    parameters: [$ref: "#/components/parameters/WebhookId"]
    get:
      operationId: getWebhook
      summary: Read a subscription
      tags: [Admin]
      security: [bearer: [admin]]
      responses:
        "200": {$ref: "#/components/responses/Webhook"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateWebhook
      summary: Change a subscription, for its pending deliveries too
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/UpdateWebhook"}}}}
      responses:
        "200": {$ref: "#/components/responses/Webhook"}
        default: {$ref: "#/components/responses/Error"}

  /admin/webhooks:compare:
    post:
      operationId: compareWebhooks
      summary: Find the subscriptions with a URL, and name the settings that differ
      tags: [Admin]
      security: [bearer: [admin]]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/WantedWebhook"}}}}
      responses:
        "200": {description: Nothing was changed., content: {application/json: {schema: {$ref: "#/components/schemas/WebhookComparison"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/webhooks/{webhookId}/pause:
    post:
      operationId: pauseWebhook
      summary: Stop attempts, while events go on being queued
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/WebhookId"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {$ref: "#/components/responses/Webhook"}
        default: {$ref: "#/components/responses/Error"}

  /admin/webhooks/{webhookId}/resume:
    post:
      operationId: resumeWebhook
      summary: Start attempts again, at full speed
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/WebhookId"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {$ref: "#/components/responses/Webhook"}
        default: {$ref: "#/components/responses/Error"}

  /admin/webhooks/{webhookId}/ping:
    post:
      operationId: pingWebhook
      summary: Send one signed test message
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/WebhookId"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {description: How the attempt went., content: {application/json: {schema: {$ref: "#/components/schemas/Ping"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/webhooks/{webhookId}/rotate-secret:
    post:
      operationId: rotateAnyWebhookSecret
      summary: Replace the secret of any subscription with a given one, or a new one
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/WebhookId"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RotateSecret"}}}}
      responses:
        "200": {description: The previous secret signs until it expires., content: {application/json: {schema: {$ref: "#/components/schemas/Rotation"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/origins:
    get:
      operationId: listOrigins
      summary: List the servers that callbacks and notices have gone to, with their health
      tags: [Admin]
      security: [bearer: [admin]]
      responses:
        "200": {description: "Up to 200, the failing ones first.", content: {application/json: {schema: {$ref: "#/components/schemas/Origins"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/deliveries:
    get:
      operationId: listDeliveries
      summary: List webhooks, callbacks and notices sent, newest first
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - {name: runId, in: query, schema: {$ref: "#/components/schemas/IdInUrl"}}
        - {name: webhookId, in: query, schema: {$ref: "#/components/schemas/IdInUrl"}}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/DeliveryState"}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageCursor"
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/DeliveryPage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/deliveries/redeliver:
    post:
      operationId: redeliverDeadLetters
      summary: Queue the dead letters of a time range again
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Redelivery"}}}}
      responses:
        "202": {description: How many were queued., content: {application/json: {schema: {$ref: "#/components/schemas/Redelivered"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/deliveries/{deliveryId}:
    get:
      operationId: getDelivery
      summary: Read a delivery with its attempts
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/DeliveryId"]
      responses:
        "200": {description: The delivery., content: {application/json: {schema: {$ref: "#/components/schemas/Delivery"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/deliveries/{deliveryId}/redeliver:
    post:
      operationId: redeliver
      summary: Send a delivery again, under the same id
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/DeliveryId"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "202": {description: It is queued., content: {application/json: {schema: {$ref: "#/components/schemas/Delivery"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/callback-secret:
    get:
      operationId: getCallbackSecret
      summary: Read the secret that signs the tenant's callbacks
      tags: [Admin]
      security: [bearer: [admin]]
      responses:
        "200": {description: The secret., content: {application/json: {schema: {$ref: "#/components/schemas/CurrentSecret"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/callback-secret/rotate:
    post:
      operationId: rotateCallbackSecret
      summary: Replace the callback secret with a given one, or a new one
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RotateSecret"}}}}
      responses:
        "200": {description: Both secrets sign until the previous one expires., content: {application/json: {schema: {$ref: "#/components/schemas/Rotation"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/workflows:
    get:
      operationId: listWorkflows
      summary: List the workflows that the tenant may run
      tags: [Admin]
      security: [bearer: ["workflows:write"]]
      responses:
        "200": {description: Every workflow., content: {application/json: {schema: {$ref: "#/components/schemas/Workflows"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/workflows/{workflowId}:
    parameters: [$ref: "#/components/parameters/WorkflowId"]
    get:
      operationId: getWorkflowDefinition
      summary: Read a workflow's current definition
      tags: [Admin]
      security: [bearer: ["workflows:write"]]
      parameters: [$ref: "#/components/parameters/IfNoneMatch"]
      responses:
        "200": {$ref: "#/components/responses/Workflow"}
        "304": {$ref: "#/components/responses/NotModified"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putWorkflow
      summary: Save a new revision of a workflow
      tags: [Admin]
      security: [bearer: ["workflows:write"]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        required: true
        description: A definition that fits `/workflow.schema.json`. A refusal lists each mistake, with its line, in `details.problems`.
        content:
          application/json:
            schema: {type: object, additionalProperties: true}
            example: {id: refund, nodes: [{id: review, typeId: core.approvalGate, config: {title: "Refund this order?"}}]}
          application/yaml: &definitionText
            schema: {type: string}
            example: |
              id: refund
              nodes:
                - {id: review, typeId: core.approvalGate, config: {title: Refund this order?}}
          application/x-yaml: *definitionText
          text/yaml: *definitionText
          text/plain: *definitionText
      responses:
        "200": {description: The current revision. Sending it again changes nothing., content: {application/json: {schema: {$ref: "#/components/schemas/WorkflowSummary"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteWorkflow
      summary: Withdraw a workflow
      tags: [Admin]
      security: [bearer: ["workflows:write"]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "204": {description: Runs under way go on.}
        default: {$ref: "#/components/responses/Error"}

  /admin/workflows/{workflowId}/revisions:
    get:
      operationId: listWorkflowRevisions
      summary: List a workflow's latest revisions, newest first
      tags: [Admin]
      security: [bearer: ["workflows:write"]]
      parameters: [$ref: "#/components/parameters/WorkflowId"]
      responses:
        "200": {description: Up to 100 revisions., content: {application/json: {schema: {$ref: "#/components/schemas/WorkflowRevisions"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/workflows/{workflowId}/revisions/{revision}:
    get:
      operationId: getWorkflowRevision
      summary: Read one revision of a workflow
      tags: [Admin]
      security: [bearer: ["workflows:write"]]
      parameters:
        - $ref: "#/components/parameters/WorkflowId"
        - {name: revision, in: path, required: true, schema: {type: integer, minimum: 1}}
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/Workflow"}
        "304": {$ref: "#/components/responses/NotModified"}
        default: {$ref: "#/components/responses/Error"}

  /admin/schedules:
    get:
      operationId: listSchedules
      summary: List the schedule triggers of every workflow
      tags: [Admin]
      security: [bearer: [admin]]
      responses:
        "200": {description: Every schedule., content: {application/json: {schema: {$ref: "#/components/schemas/Schedules"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/schedules/{workflowId}/{triggerId}:
    get:
      operationId: getSchedule
      summary: Read a schedule's next ticks and latest firings
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/WorkflowId"
        - $ref: "#/components/parameters/TriggerId"
      responses:
        "200": {description: The schedule., content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/schedules/{workflowId}/{triggerId}/pause:
    post:
      operationId: pauseSchedule
      summary: Stop a schedule from starting runs
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/WorkflowId"
        - $ref: "#/components/parameters/TriggerId"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {description: The schedule., content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/schedules/{workflowId}/{triggerId}/resume:
    post:
      operationId: resumeSchedule
      summary: End a pause, or turn on the schedule of a folder's workflow
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/WorkflowId"
        - $ref: "#/components/parameters/TriggerId"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {description: The schedule., content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/hooks:
    get:
      operationId: listHooks
      summary: List the webhook triggers of every workflow
      tags: [Admin]
      security: [bearer: [admin]]
      responses:
        "200": {description: Every hook., content: {application/json: {schema: {$ref: "#/components/schemas/Hooks"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/hooks/{workflowId}/{triggerId}:
    get:
      operationId: getHook
      summary: Read the URL and the secret of a workflow's webhook trigger
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/WorkflowId"
        - $ref: "#/components/parameters/TriggerId"
      responses:
        "200": {description: The hook., content: {application/json: {schema: {$ref: "#/components/schemas/Hook"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/hooks/{workflowId}/{triggerId}/messages:
    get:
      operationId: listHookMessages
      summary: List a hook's recent messages, and why each started no run
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/WorkflowId"
        - $ref: "#/components/parameters/TriggerId"
      responses:
        "200": {description: Newest first., content: {application/json: {schema: {$ref: "#/components/schemas/HookMessages"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/hooks/{workflowId}/{triggerId}/secret:
    put:
      operationId: setHookSecret
      summary: Store the sender's own signing secret
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/WorkflowId"
        - $ref: "#/components/parameters/TriggerId"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SetHookSecret"}}}}
      responses:
        "200": {description: The hook without its secret., content: {application/json: {schema: {$ref: "#/components/schemas/Hook"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/hooks/{workflowId}/{triggerId}/rotate-secret:
    post:
      operationId: rotateHookSecret
      summary: Give a webhook trigger a new secret
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/WorkflowId"
        - $ref: "#/components/parameters/TriggerId"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RotateHookSecret"}
      responses:
        "200": {description: The hook with its new secret., content: {application/json: {schema: {$ref: "#/components/schemas/Hook"}}}}
        default: {$ref: "#/components/responses/Error"}

  /hooks/results/{resumeToken}:
    post:
      operationId: postResult
      summary: Give a fetch that has await its result
      description: This is the address that the request carried as ${resumeUrl}. It takes one result, and is 409 after that or once the wait has ended.
      tags: [Hooks]
      security: []
      parameters:
        - {name: resumeToken, in: path, required: true, description: It is the only credential needed., schema: {type: string}}
      requestBody:
        required: true
        description: Any JSON of up to 768 KiB. It becomes the node's output result.
        content:
          application/json: {schema: {type: [object, array, string, number, boolean, "null"], additionalProperties: true}, example: {status: shipped}}
          "*/*": {schema: {type: string}}
      responses:
        "200": {description: The result is durable., content: {application/json: {schema: {$ref: "#/components/schemas/ResultReceipt"}}}}
        default: {$ref: "#/components/responses/Error"}

  /hooks/{tenant}/{workflowId}/{triggerId}:
    post:
      operationId: receiveHook
      summary: Start a run from a signed message
      description: The credential is a signature under the trigger's secret, made as the trigger's verify says. A repeated message starts nothing.
      tags: [Hooks]
      security: []
      parameters:
        - {name: tenant, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
        - $ref: "#/components/parameters/WorkflowId"
        - $ref: "#/components/parameters/TriggerId"
      requestBody:
        required: true
        description: JSON or a form. Its members become the run's inputs unless the trigger computes them. An empty message is 422.
        content:
          application/json: {schema: {type: object, additionalProperties: true}, example: {order: A-1001, amount: 900}}
          "*/*": {schema: {type: string}}
      responses:
        "200": {description: The same for a challenge or a form from Slack., content: {application/json: {schema: {$ref: "#/components/schemas/HookReceipt"}}}}
        "202": {description: The run is durable or none was wanted., content: {application/json: {schema: {$ref: "#/components/schemas/HookReceipt"}}}}
        default: {$ref: "#/components/responses/Error"}

  /hooks/{tenant}/slack:
    post:
      operationId: receiveSlack
      summary: Take a click or a dialog from the tenant's Slack app
      description: The credential is Slack's signature under the app's signing secret.
      tags: [Hooks]
      security: []
      parameters: [{name: tenant, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}]
      requestBody:
        required: true
        description: A form whose `payload` is the interaction.
        content:
          "*/*": {schema: {type: string}, example: payload=%7B%22type%22%3A%22block_actions%22%7D}
      responses:
        "200": {description: "It was taken. The body is empty, or holds the error to show in a dialog."}
        default: {$ref: "#/components/responses/Error"}

  /admin/slack:
    get:
      operationId: getSlack
      summary: Read the tenant's connection to Slack
      tags: [Admin]
      security: [bearer: [admin]]
      responses:
        "200": {description: The connection., content: {application/json: {schema: {$ref: "#/components/schemas/SlackConnection"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: connectSlack
      summary: Connect a Slack app, in place of any other
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SlackCredentials"}}}}
      responses:
        "200": {description: Slack accepted the tokens., content: {application/json: {schema: {$ref: "#/components/schemas/SlackConnection"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: disconnectSlack
      summary: Forget the Slack app
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "204": {description: It is gone.}
        default: {$ref: "#/components/responses/Error"}

  /admin/slack/manifest:
    get:
      operationId: getSlackManifest
      summary: Get the manifest from which Slack makes the app
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [{name: mode, in: query, description: The default is `request-url` if the host's public URL is https., schema: {type: string, enum: [request-url, socket]}}]
      responses:
        "200": {description: A manifest in Slack's own format., content: {application/json: {schema: {type: object, additionalProperties: true}, example: {display_information: {name: wophost}}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/slack/people/{approverId}:
    parameters: [{name: approverId, in: path, required: true, schema: {type: string}}]
    put:
      operationId: linkSlackAccount
      summary: Link an approver to a full member of the workspace
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/LinkSlackAccount"}}}}
      responses:
        "200": {description: The account., content: {application/json: {schema: {$ref: "#/components/schemas/SlackLink"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: unlinkSlackAccount
      summary: Take the Slack account off an approver's record
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "204": {description: Its clicks and links no longer count.}
        default: {$ref: "#/components/responses/Error"}

  /admin/oauth:
    get:
      operationId: listOAuthProviders
      summary: List OAuth 2 providers, without their secrets
      tags: [Admin]
      security: [bearer: [admin]]
      responses:
        "200": {description: Every provider., content: {application/json: {schema: {$ref: "#/components/schemas/OAuthProviders"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/oauth/{name}/compare:
    post:
      operationId: compareOAuthProvider
      summary: Name what storing a provider would change
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PutOAuthProvider"}}}}
      responses:
        "200": {description: Nothing was changed., content: {application/json: {schema: {$ref: "#/components/schemas/OAuthComparison"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/oauth/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getOAuthProvider
      summary: Read an OAuth 2 provider
      tags: [Admin]
      security: [bearer: [admin]]
      responses:
        "200": {description: The provider without its secret., content: {application/json: {schema: {$ref: "#/components/schemas/OAuthProvider"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putOAuthProvider
      summary: Create or replace a client-credentials provider
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PutOAuthProvider"}}}}
      responses:
        "200": {description: The provider without its secret., content: {application/json: {schema: {$ref: "#/components/schemas/OAuthProvider"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteOAuthProvider
      summary: Delete an OAuth 2 provider
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "204": {description: It is gone.}
        default: {$ref: "#/components/responses/Error"}

  /admin/secrets:
    get:
      operationId: listSecrets
      summary: List secrets, without their values
      tags: [Admin]
      security: [bearer: [admin]]
      responses:
        "200": {description: Every secret., content: {application/json: {schema: {$ref: "#/components/schemas/Secrets"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/secrets/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    put:
      operationId: putSecret
      summary: Create or replace a secret
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PutSecret"}}}}
      responses:
        "200": {description: The secret without its value., content: {application/json: {schema: {$ref: "#/components/schemas/Secret"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSecret
      summary: Delete a secret
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "204": {description: It is gone.}
        default: {$ref: "#/components/responses/Error"}

  /admin/stuck-approvals:
    get:
      operationId: listStuckApprovals
      summary: List the open requests that nobody can decide, or whose email did not arrive
      tags: [Approvals]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageCursor"
      responses:
        "200": {description: One page. It may be empty and still have a cursor., content: {application/json: {schema: {$ref: "#/components/schemas/StuckPage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/approvers:
    get:
      operationId: listApprovers
      summary: List the tenant's people
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - {name: group, in: query, schema: {type: string}}
        - {name: role, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageCursor"
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/ApproverPage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/approvers/{approverId}:
    parameters: [{name: approverId, in: path, required: true, description: The subject of the person's API keys., schema: {type: string}}]
    get:
      operationId: getApprover
      summary: Read a person's record
      tags: [Admin]
      security: [bearer: [admin]]
      responses:
        "200": {description: The record., content: {application/json: {schema: {$ref: "#/components/schemas/Approver"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putApprover
      summary: Create or replace a person's record
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PutApprover"}}}}
      responses:
        "200": {description: The record., content: {application/json: {schema: {$ref: "#/components/schemas/Approver"}}}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: patchApprover
      summary: Change some members of a person's record
      description: The others are kept. A person who is not on record is added.
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PatchApprover"}}}}
      responses:
        "200": {description: The record., content: {application/json: {schema: {$ref: "#/components/schemas/Approver"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteApprover
      summary: Remove a person
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "204": {description: Their links are void.}
        default: {$ref: "#/components/responses/Error"}

  /admin/keys:
    post:
      operationId: createKey
      summary: Issue an API key
      tags: [Admin]
      security: [bearer: [admin]]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CreateKey"}}}}
      responses:
        "201": {description: The key is shown here only., content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listKeys
      summary: List API keys, revoked ones too
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageCursor"
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/KeyPage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/keys/{keyId}:
    delete:
      operationId: revokeKey
      summary: Revoke an API key
      tags: [Admin]
      security: [bearer: [admin]]
      parameters:
        - {name: keyId, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "204": {description: It fails from the next request on.}
        default: {$ref: "#/components/responses/Error"}

  /admin/runs:
    get:
      operationId: listRunSummaries
      summary: List runs, newest first, without their data
      description: As quick for large runs as for small ones.
      tags: [Admin]
      security: [bearer: ["runs:read"]]
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageCursor"
        - $ref: "#/components/parameters/Search"
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - {name: workflowId, in: query, schema: {$ref: "#/components/schemas/Name"}}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/RunStatus"}}
        - {name: tag, in: query, schema: {type: string, maxLength: 256}}
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/RunSummaryPage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/runs/{runId}/waits:
    get:
      operationId: getRunWaits
      summary: See what a run and its children wait for
      tags: [Admin]
      security: [bearer: ["runs:read"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
      responses:
        "200": {description: The list is empty once the run has ended., content: {application/json: {schema: {$ref: "#/components/schemas/RunWaits"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/runs/{runId}/retry:
    get:
      operationId: previewRetry
      summary: See a run's retry, or what one would do
      tags: [Admin]
      security: [bearer: ["runs:read"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - {name: definition, in: query, schema: {$ref: "#/components/schemas/RetryDefinition"}}
      responses:
        "200": {description: Nothing has changed., content: {application/json: {schema: {$ref: "#/components/schemas/RetryPreview"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: retryRun
      summary: Go on with a failed run from where it failed
      description: A run is retried once, and later requests get the same runId. One that cannot be retried is 409, with the reason.
      tags: [Admin]
      security: [bearer: ["runs:create"]]
      parameters:
        - $ref: "#/components/parameters/RunId"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Retry"}
      responses:
        "200": {description: The retry., content: {application/json: {schema: {$ref: "#/components/schemas/Retried"}}}}
        default: {$ref: "#/components/responses/Error"}

  /admin/audit:
    get:
      operationId: listAuditEntries
      summary: List who did what, newest first
      tags: [Admin]
      security: [bearer: ["audit:read"]]
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageCursor"
        - $ref: "#/components/parameters/Search"
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/AuditPage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /workflow.schema.json:
    get:
      operationId: getWorkflowSchema
      summary: Read the JSON Schema with which editors complete workflow files
      tags: [Host]
      security: []
      parameters: [$ref: "#/components/parameters/IfNoneMatch"]
      responses:
        "200": {description: A JSON Schema., content: {application/json: {schema: {type: object, additionalProperties: true}, example: {type: object, required: [nodes]}}}}
        "304": {$ref: "#/components/responses/NotModified"}
        default: {$ref: "#/components/responses/Error"}

  /healthz:
    get:
      operationId: getHealth
      summary: Check that the process answers
      tags: [Host]
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        default: {$ref: "#/components/responses/Error"}

  /readyz:
    get:
      operationId: getReadiness
      summary: Check that the host can take work
      description: 503 while the database cannot be written to, and during shutdown.
      tags: [Host]
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        default: {$ref: "#/components/responses/Error"}

  /.well-known/oauth-protected-resource:
    get:
      operationId: getResourceMetadata
      summary: Find the identity provider (RFC 9728)
      description: 404 without OIDC. If the public URL has a path, this is also served with that path after it.
      tags: [Host]
      security: []
      responses:
        "200": {description: The metadata., content: {application/json: {schema: {$ref: "#/components/schemas/ResourceMetadata"}}}}
        default: {$ref: "#/components/responses/Error"}

webhooks:
  runEvent:
    post:
      operationId: runEventWebhook
      summary: Hear an event that you subscribed to
      description: It is signed with the subscription's secret. Expect repeats and any order, and deduplicate on `runId` and `event.sequence`.
      tags: [Deliveries]
      security: []
      parameters: *signed
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/EventMessage"}}}}
      responses:
        2XX: {description: It was received. Any other answer is retried.}

  ping:
    post:
      operationId: pingMessageWebhook
      summary: Take a test message
      description: Sent to a subscription when an admin pings it.
      tags: [Deliveries]
      security: []
      parameters: *signed
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PingMessage"}}}}
      responses:
        2XX: {description: It was received. A ping is never retried.}

  verification:
    post:
      operationId: verificationWebhook
      summary: Prove that you expect a subscription
      description: Sent before a subscription with `standard-webhooks-1` is made, or its URL is changed.
      tags: [Deliveries]
      security: []
      parameters:
        - $ref: "#/components/parameters/StandardId"
        - $ref: "#/components/parameters/StandardTimestamp"
        - $ref: "#/components/parameters/StandardSignature"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Challenge"}}}}
      responses:
        2XX: {description: "The same challenge, within 10 s.", content: {application/json: {schema: {$ref: "#/components/schemas/ChallengeEcho"}}}}

  notice:
    post:
      operationId: noticeWebhook
      summary: Hear that an approver is wanted
      description: Sent to an approver's `notificationUrl` with their own link, and signed like a callback.
      tags: [Deliveries]
      security: []
      parameters: *signed
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Callback"}}}}
      responses:
        2XX: {description: It was received. Any other answer is retried.}

  note:
    post:
      operationId: noteWebhook
      summary: Take a message from a workflow to a person
      description: Sent to an approver's `notificationUrl`, and signed like a callback. It asks for nothing.
      tags: [Deliveries]
      security: []
      parameters: *signed
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NoteMessage"}}}}
      responses:
        2XX: {description: It was received. Any other answer is retried.}

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: An API key, or an OIDC token if the host has an identity provider. Each operation lists the scopes it needs.

  parameters:
    Version: {name: OpenWOP-Version, in: header, description: "`2` or `2.<minor>`. Another major is 406.", schema: {type: string}}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: "For at least 24 hours, the same request with the same key gets the first answer, marked `OpenWOP-Idempotent-Replay: true`."
      schema: {type: string, pattern: "^[A-Za-z0-9._~-]{22,128}$"}
    Prefer:
      name: Prefer
      in: header
      description: >-
        With `wait=N`, the answer comes once the run next waits for someone or ends, or after N seconds (at most 60), and has the true
        status. With `handling=strict`, a create refuses an input that the workflow does not declare, which suits inputs that a person typed.
      schema: {type: string}
      example: wait=30
    IfNoneMatch: {name: If-None-Match, in: header, schema: {type: string}}
    Limit: {name: limit, in: query, description: A larger page than the host serves is cut to size., schema: {type: integer, minimum: 1}}
    PageCursor: {name: cursor, in: query, description: The `nextCursor` of the page before., schema: {type: string, maxLength: 2048}}
    Search: {name: q, in: query, description: "Whole words, in any case, that must all be found.", schema: {type: string, maxLength: 1024}}
    From: {name: from, in: query, description: "The earliest time: a date in UTC, an RFC 3339 time, or an age such as `12h` or `7d`.", schema: {type: string, maxLength: 64}}
    To: {name: to, in: query, description: "The first time that is left out, written as `from` is. A date includes its whole day.", schema: {type: string, maxLength: 64}}
    RunId: {name: runId, in: path, required: true, schema: {$ref: "#/components/schemas/IdInUrl"}}
    WebhookId: {name: webhookId, in: path, required: true, schema: {$ref: "#/components/schemas/IdInUrl"}}
    DeliveryId: {name: deliveryId, in: path, required: true, schema: {$ref: "#/components/schemas/IdInUrl"}}
    TriggerId: {name: triggerId, in: path, required: true, schema: {type: string}}
    WorkflowId: {name: workflowId, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    # The headers of what the host sends.
    SenderId: {name: OpenWOP-Webhook-Id, in: header, required: true, description: "The subscription's id, or `<tenant>/interrupt-callbacks`.", schema: {type: string}}
    EventType: {name: OpenWOP-Event-Type, in: header, required: true, description: "The event's type, or `wophost.ping`.", schema: {type: string}}
    Timestamp: {name: OpenWOP-Timestamp, in: header, required: true, description: "When this attempt was signed, in Unix seconds. Refuse one that is 5 minutes off.", schema: {type: string}}
    Signature: {name: OpenWOP-Signature, in: header, required: true, description: "`sha256=` and the hex HMAC-SHA256 of `<timestamp>.<body>`, keyed by the secret's text.", schema: {type: string}}
    SignatureAlgorithm: {name: OpenWOP-Signature-Algorithm, in: header, required: true, description: "`v1`.", schema: {type: string}}
    MessageId: {name: Wophost-Delivery-Id, in: header, required: true, description: "The same on every attempt and redelivery.", schema: {type: string}}
    StripeSignature: {name: Wophost-Signature, in: header, required: true, description: "The same MAC as `t=<timestamp>,v1=<hex>`, for verifiers of Stripe's scheme.", schema: {type: string}}
    StandardId: {name: webhook-id, in: header, description: "For Standard Webhooks. A subscription gets these three headers only if it asks.", schema: {type: string}}
    StandardTimestamp: {name: webhook-timestamp, in: header, description: "For Standard Webhooks.", schema: {type: string}}
    StandardSignature: {name: webhook-signature, in: header, description: "For Standard Webhooks.", schema: {type: string}}

  requestBodies:
    Resolve:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ResolveInterrupt"}
          examples:
            accept: {summary: Approve, value: {resumeValue: {action: accept}}}
            reject: {summary: Refuse, value: {resumeValue: {action: reject, feedback: It was refunded last week.}}}
            edit: {summary: Approve with a change, value: {resumeValue: {action: edit-accept, editedArtifactData: {order: A-1001, amount: 450}}}}
            answer: {summary: Answer a clarification, value: {resumeValue: {answers: [{id: region, answer: eu-west}]}}}
            event: {summary: Report an external event, value: {resumeValue: {order: A-1001, status: shipped}}}

  responses:
    Error:
      description: A failure. 401 comes with `WWW-Authenticate`; 429 and 503 with `Retry-After`.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    NotModified: {description: The version named in `If-None-Match` is current.}
    Workflow:
      description: The definition, with every member filled in.
      content: {application/json: {schema: {$ref: "#/components/schemas/Workflow"}}}
    Webhook:
      description: The subscription.
      content: {application/json: {schema: {$ref: "#/components/schemas/Webhook"}}}
    Healthy:
      description: All is well.
      content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
    Resolved:
      description: The answer is recorded. After a vote that decides nothing, the run still waits.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Resolution"}

  schemas:
    Id: {type: string, description: A tenant-bound id., maxLength: 262, pattern: "^(anon:)?[A-Za-z0-9._~-]+/[A-Za-z0-9._~-]{16,}$", examples: [acme/0Tq7mXc4LbN9sVd2KpWz1e]}
    IdInUrl: {type: string, description: "A tenant-bound id. Its slash is sent as `%2F`, as generated clients do by themselves, or as `~2F`. Another tenant's is 403.", examples: [acme/0Tq7mXc4LbN9sVd2KpWz1e]}
    Name: {type: string, maxLength: 128, pattern: "^[A-Za-z0-9._~:-]+$"}
    NodeId: {type: string, pattern: "^[A-Za-z0-9._~:-]+$"}
    Time: {type: string, format: date-time}
    Strings: {type: array, items: {type: string}}
    Reason: {type: string, maxLength: 512}
    Tags: {type: array, maxItems: 100, items: {type: string, minLength: 1, maxLength: 256}}
    Cursor: {type: string, description: Absent on the last page.}
    Indexing: {type: boolean, description: "True while the search index has a backlog, as after an upgrade, and matches may be missing. Otherwise absent."}

    Finding:
      type: object
      required: [message]
      properties:
        line: {type: integer}
        column: {type: integer}
        path: {type: string}
        message: {type: string}

    ErrorDetails:
      type: object
      properties:
        field: {type: string, description: "The member, parameter or header at fault."}
        limit: {type: integer, description: The limit that was passed.}
        supported: {type: array, items: {type: string}, description: The values that would be taken.}
        requiredScopes: {type: array, items: {type: string}}
        requiredCapability: {type: string}
        protocolVersions: {type: array, items: {type: string}}
        maxRunIds: {type: integer}
        runId: {type: string, description: The run that is in the way.}
        runStatus: {type: string}
        status: {type: integer, description: What another server answered.}
        correlationId: {type: string, description: Finds a 500 in the host's log.}
        problems:
          type: array
          description: Each mistake in a workflow definition.
          items: {$ref: "#/components/schemas/Finding"}

    Error:
      type: object
      additionalProperties: false
      required: [error, message]
      properties:
        error: {type: string, description: A code from the OpenWOP registry.}
        message: {type: string, minLength: 1}
        details: {$ref: "#/components/schemas/ErrorDetails"}
      examples: [{error: validation_error, message: "callbackURL is not a known field; did you mean callbackUrl?", details: {field: callbackURL}}]

    CapabilityFamily:
      type: object
      required: [status, since, witness]
      additionalProperties: true
      properties:
        status: {type: string, enum: [stable, experimental]}
        since: {type: string}
        until: {type: string}
        witness: {type: string}

    Implementation:
      type: object
      required: [name, version]
      properties:
        name: {type: string}
        version: {type: string}

    Capabilities:
      type: object
      description: Every other member is a family that the host serves.
      required: [protocolVersions, preferredVersion, implementation, engineVersion, eventLogSchemaVersion]
      properties:
        protocolVersions: {$ref: "#/components/schemas/Strings"}
        preferredVersion: {type: string}
        implementation: {$ref: "#/components/schemas/Implementation"}
        engineVersion: {type: integer}
        eventLogSchemaVersion: {type: integer}
        fixtures: {$ref: "#/components/schemas/Strings"}
      additionalProperties: {$ref: "#/components/schemas/CapabilityFamily"}
      examples:
        - protocolVersions: ["2.0"]
          preferredVersion: "2.0"
          implementation: {name: wophost, version: dev}
          engineVersion: 1
          eventLogSchemaVersion: 3

    Health:
      type: object
      additionalProperties: false
      required: [status]
      properties:
        status: {type: string, enum: [ok]}
      examples: [{status: ok}]

    ResourceMetadata:
      type: object
      additionalProperties: false
      required: [resource, authorization_servers, scopes_supported, bearer_methods_supported]
      properties:
        resource: {type: string}
        authorization_servers: {$ref: "#/components/schemas/Strings"}
        scopes_supported: {$ref: "#/components/schemas/Strings"}
        bearer_methods_supported: {$ref: "#/components/schemas/Strings"}
      examples:
        - resource: "https://wophost.example.com"
          authorization_servers: ["https://login.example.com"]
          scopes_supported: ["runs:read"]
          bearer_methods_supported: [header]

    EffectSeam:
      type: object
      additionalProperties: false
      required: [seam, kind, guarded, guardedBy, branchReFires]
      properties:
        seam: {type: string}
        kind: {type: string, enum: [http, smtp, webhook-fanout]}
        guarded: {type: boolean, enum: [true]}
        guardedBy: {type: string}
        branchReFires: {type: boolean}

    SeamBuild:
      type: object
      additionalProperties: false
      required: [kind, id]
      properties:
        kind: {type: string, enum: [artifact-sha256]}
        id: {type: string}

    SeamHost:
      type: object
      additionalProperties: false
      required: [name, build]
      properties:
        name: {type: string}
        build: {$ref: "#/components/schemas/SeamBuild"}

    EffectSeams:
      type: object
      additionalProperties: false
      required: [manifestVersion, host, seams]
      properties:
        manifestVersion: {type: string, enum: ["1"]}
        host: {$ref: "#/components/schemas/SeamHost"}
        seams:
          type: array
          items: {$ref: "#/components/schemas/EffectSeam"}
      examples:
        - manifestVersion: "1"
          host: {name: wophost, build: {kind: artifact-sha256, id: 9f2c41d7}}
          seams: [{seam: fetch, kind: http, guarded: true, guardedBy: the recorded outcome, branchReFires: true}]

    WorkflowNode:
      type: object
      required: [id, typeId, name, position, config, inputs]
      additionalProperties: true
      properties:
        id: {type: string}
        typeId: {type: string}
        name: {type: string}
        position: {type: object, additionalProperties: true}
        config: {type: object, additionalProperties: true}
        inputs: {type: object, additionalProperties: true}

    WorkflowEdge:
      type: object
      required: [id, sourceNodeId, targetNodeId]
      additionalProperties: true
      properties:
        id: {type: string}
        sourceNodeId: {type: string}
        targetNodeId: {type: string}

    WorkflowTrigger:
      type: object
      required: [id, type]
      additionalProperties: true
      properties:
        id: {type: string}
        type: {type: string}

    WorkflowVariable:
      type: object
      required: [name, type]
      additionalProperties: true
      properties:
        name: {type: string}
        type: {type: string}
        description: {type: string}
        required: {type: boolean}

    Workflow:
      type: object
      description: The protocol's workflow definition. `/workflow.schema.json` describes every member.
      required: [id, name, version, nodes, edges, triggers, variables, metadata, settings]
      additionalProperties: true
      properties:
        id: {$ref: "#/components/schemas/Name"}
        name: {type: string}
        version: {type: string}
        nodes: {type: array, items: {$ref: "#/components/schemas/WorkflowNode"}}
        edges: {type: array, items: {$ref: "#/components/schemas/WorkflowEdge"}}
        triggers: {type: array, items: {$ref: "#/components/schemas/WorkflowTrigger"}}
        variables: {type: array, items: {$ref: "#/components/schemas/WorkflowVariable"}}
        metadata: {type: object, additionalProperties: true}
        settings: {type: object, additionalProperties: true}
      examples:
        - id: refund
          name: Refund an order
          version: "1"
          nodes: [{id: review, typeId: core.approvalGate, name: Review, position: {x: 0, "y": 0}, config: {title: "Refund this order?"}, inputs: {}}]
          edges: []
          triggers: [{id: manual, type: manual}]
          variables: [{name: amount, type: number, required: true}]
          metadata: {}
          settings: {}

    CreateRun:
      type: object
      additionalProperties: false
      required: [workflowId]
      # An evaluation has no workflowId, and the protocol gives its refusal another code.
      x-left-to-handler: [required]
      properties:
        workflowId: {$ref: "#/components/schemas/Name"}
        inputs: {type: object, additionalProperties: true, description: Seeds the workflow's variables.}
        tenantId: {type: string, description: "If given, it must be the caller's."}
        scopeId: {type: string, maxLength: 256, description: The key for `OpenWOP-Dedup`.}
        callbackUrl: {type: string, maxLength: 2048, description: Gets a signed POST with a token for each interrupt.}
        configurable: {$ref: "#/components/schemas/Configurable"}
        tags: {$ref: "#/components/schemas/Tags"}
        metadata: {type: object, additionalProperties: true, description: Stored and echoed.}
        residency: {type: object, additionalProperties: true, description: "Refused: this host makes no promise of a region.", deprecated: true, x-deprecated-reason: This host refuses it.}
        runSecrets: {type: array, description: "Refused: keep secrets under `/admin/secrets`.", deprecated: true, x-deprecated-reason: This host refuses it.}
        mode: {type: string, enum: [eval], description: "Refused, like the five members after it: this host runs no evaluations.", deprecated: true, x-deprecated-reason: This host refuses it.}
        evalSuiteRef: {type: string, deprecated: true, x-deprecated-reason: This host refuses it.}
        agentId: {type: string, deprecated: true, x-deprecated-reason: This host refuses it.}
        evalModes: {type: array, deprecated: true, x-deprecated-reason: This host refuses it.}
        baselineRunId: {type: string, deprecated: true, x-deprecated-reason: This host refuses it.}
        fixtureRuns: {type: [array, object, integer], additionalProperties: true, deprecated: true, x-deprecated-reason: This host refuses it.}
      examples: [{workflowId: refund, inputs: {order: A-1001, amount: 900}, callbackUrl: "https://shop.example.com/approvals"}]

    RunLimits:
      type: object
      additionalProperties: false
      properties:
        recursionLimit: {type: integer, minimum: 1, description: The most node executions.}
        runTimeoutMs: {type: integer, minimum: 1}
        maxLoopIterations: {type: integer, minimum: 1}
        escalationThreshold: {type: integer, minimum: 0}

    AISettings:
      type: object
      additionalProperties: false
      properties:
        provider: {type: string}
        model: {type: string}
        temperature: {type: number, format: double, minimum: 0, maximum: 2}
        maxTokens: {type: integer, minimum: 1}
        credentialRef: {type: string}
        promptOverrides: {type: object, additionalProperties: {type: string}}
        mockProvider: {type: object, additionalProperties: true}
        reasoningVerbosity: {type: string, enum: [none, summary, full]}
        maxRefusals: {type: integer, minimum: 0}

    DistillationSettings:
      type: object
      additionalProperties: false
      properties:
        tokenBudget: {type: integer, minimum: 1}

    Configurable:
      type: object
      additionalProperties: false
      required: [version]
      properties:
        version: {type: integer, enum: [1]}
        run: {$ref: "#/components/schemas/RunLimits"}
        ai: {$ref: "#/components/schemas/AISettings"}
        distillation: {$ref: "#/components/schemas/DistillationSettings"}
        budget: {type: object, additionalProperties: true}
        extensions: {type: object, description: One object for each organisation., additionalProperties: {type: object, additionalProperties: true}}

    CreatedRun:
      type: object
      additionalProperties: false
      required: [runId, status, eventsUrl]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        status: {$ref: "#/components/schemas/RunStatus"}
        eventsUrl: {type: string}
        statusUrl: {type: string}
        outputs: {$ref: "#/components/schemas/RunOutputs"}
        error: {$ref: "#/components/schemas/RunError"}
      examples: [{runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, status: waiting-approval, eventsUrl: /runs/acme~2F0Tq7mXc4LbN9sVd2KpWz1e/events}]

    RunOutputs:
      type: object
      description: "What a completed run gave. It comes only with `Prefer: wait`, and only to a caller who may read the run."
      additionalProperties: true

    RunError:
      type: object
      description: Why a run failed.
      additionalProperties: false
      required: [code, message]
      properties: {code: {type: string}, message: {type: string}, details: {type: object, additionalProperties: true}}

    RunStatus:
      type: string
      enum: [pending, running, paused, waiting-approval, waiting-input, waiting-external, cancelling, completed, failed, cancelled]

    NodeState: {type: string, enum: [running, retrying, suspended, completed, failed, skipped, cancelled]}

    Subject:
      type: object
      additionalProperties: false
      required: [issuer, subjectId, tenant, lane, kind]
      properties:
        issuer: {type: string}
        subjectId: {type: string}
        tenant: {type: string}
        lane: {type: string}
        kind: {type: string, enum: [user, workload]}

    RunOwner:
      type: object
      additionalProperties: false
      required: [tenant, subject]
      properties:
        tenant: {type: string}
        subject: {$ref: "#/components/schemas/Subject"}

    Run:
      type: object
      description: A run's outputs are in its `run.completed` event, and an open interrupt is in `interrupt.requested`.
      additionalProperties: false
      required: [runId, workflowId, status, owner, eventLogSchemaVersion]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        workflowId: {$ref: "#/components/schemas/Name"}
        status: {$ref: "#/components/schemas/RunStatus"}
        owner: {$ref: "#/components/schemas/RunOwner"}
        currentNodeId: {$ref: "#/components/schemas/NodeId"}
        error: {$ref: "#/components/schemas/RunError"}
        inputs: {type: object, additionalProperties: true}
        variables: {type: object, additionalProperties: true}
        nodeStates: {type: object, description: By node id., additionalProperties: {$ref: "#/components/schemas/NodeState"}}
        startedAt: {$ref: "#/components/schemas/Time"}
        completedAt: {$ref: "#/components/schemas/Time"}
        engineVersion: {type: integer}
        eventLogSchemaVersion: {type: integer}
        configurable: {$ref: "#/components/schemas/Configurable"}
        tags: {$ref: "#/components/schemas/Tags"}
        metadata: {type: object, additionalProperties: true}
        parentRunId: {$ref: "#/components/schemas/Id", description: The run that this one was forked from.}
      examples:
        - &run
          runId: acme/0Tq7mXc4LbN9sVd2KpWz1e
          workflowId: refund
          status: waiting-approval
          owner: {tenant: acme, subject: {issuer: "urn:wophost:api-key", subjectId: shop, tenant: acme, lane: api-key, kind: workload}}
          currentNodeId: review
          inputs: {order: A-1001, amount: 900}
          nodeStates: {review: suspended}
          startedAt: "2027-01-04T09:30:00.000Z"
          eventLogSchemaVersion: 3

    RunPage:
      type: object
      additionalProperties: false
      required: [runs]
      properties:
        runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
      examples: [{runs: [*run]}]

    RunSummary:
      type: object
      additionalProperties: false
      required: [runId, workflowId, status, startedAt]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        workflowId: {type: string}
        title: {type: string, description: "What the definition computed, or else the title of the run's first interrupt."}
        status: {$ref: "#/components/schemas/RunStatus"}
        startedAt: {$ref: "#/components/schemas/Time"}
        completedAt: {$ref: "#/components/schemas/Time"}
        retriedAs: {$ref: "#/components/schemas/Id"}
        quarantined: {type: boolean, description: "True if the host cannot read the run's log, and otherwise absent."}

    RunSummaryPage:
      type: object
      additionalProperties: false
      required: [runs]
      properties:
        runs:
          type: array
          items: {$ref: "#/components/schemas/RunSummary"}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
        indexing: {$ref: "#/components/schemas/Indexing"}
      examples:
        - runs: [{runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, workflowId: refund, title: "Refund 900?", status: waiting-approval, startedAt: "2027-01-04T09:30:00.000Z"}]

    RetryDefinition:
      type: string
      enum: [latest]
      description: Uses today's definitions in place of those that the runs started with. It needs the scope admin, and is audited.

    Retry:
      type: object
      additionalProperties: false
      properties:
        definition: {$ref: "#/components/schemas/RetryDefinition"}
      examples: [{definition: latest}]

    Retried:
      type: object
      additionalProperties: false
      required: [runId, sourceRunId, alreadyRetried]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        sourceRunId: {$ref: "#/components/schemas/Id"}
        alreadyRetried: {type: boolean}
        changes: {type: array, items: {type: string}, description: What the latest definitions do differently.}
      examples: [{runId: acme/0Tq8Ha5RcYf3uJm6DxEo9g, sourceRunId: acme/0Tq7mXc4LbN9sVd2KpWz1e, alreadyRetried: false}]

    RunWaits:
      type: object
      additionalProperties: false
      required: [runId, status, waits]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        status: {$ref: "#/components/schemas/RunStatus"}
        waits: {type: array, items: {$ref: "#/components/schemas/RunWait"}, description: "The run's own first, then its descendants', up to 20."}
        truncated: {type: boolean}
      examples:
        - runId: acme/0Tq7mXc4LbN9sVd2KpWz1e
          status: running
          waits: [{runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, workflowId: access, nodeId: hold, kind: timer, message: a timer, until: "2030-01-07T13:00:00.000Z"}]

    RunWait:
      type: object
      additionalProperties: false
      required: [runId, workflowId, kind, message]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        workflowId: {type: string}
        nodeId: {type: string, description: Absent when the whole run waits.}
        kind: {type: string, enum: [request, timer, retry, call, result, children, quota, resume, host]}
        message: {type: string, description: "What it waits for, in words."}
        problem: {type: string, description: "What is wrong, if anything is."}
        hint: {type: string, description: What to do about the problem.}
        until: {type: string, format: date-time, description: When the wait ends by itself.}
        approvalId: {$ref: "#/components/schemas/Id"}

    RetryPreview:
      type: object
      additionalProperties: false
      required: [runId, sourceRunId, retryable]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        sourceRunId: {$ref: "#/components/schemas/Id"}
        retryOf: {$ref: "#/components/schemas/Id"}
        retriedAs: {$ref: "#/components/schemas/Id"}
        retryable: {type: boolean}
        reason: {type: string, description: Why the run cannot be retried.}
        nodes: {type: array, items: {type: string}, description: "Where it would go on, each as workflow/node."}
        changes: {type: array, items: {type: string}, description: What the latest definitions do differently.}
      examples: [{runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, sourceRunId: acme/0Tq7mXc4LbN9sVd2KpWz1e, retryable: true, nodes: [refund/pay]}]

    RunChange:
      type: object
      additionalProperties: false
      required: [runId, status]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        status: {$ref: "#/components/schemas/RunStatus"}
        pausedAt: {$ref: "#/components/schemas/Time"}
        resumedAt: {$ref: "#/components/schemas/Time"}

    Pause:
      type: object
      additionalProperties: false
      properties:
        reason: {$ref: "#/components/schemas/Reason"}
        drainPolicy: {type: string, enum: [drain-current-node, immediate], description: "By default a running node finishes; `immediate` cuts it, and it starts afresh on resume."}
      examples: [{reason: The ledger is being moved.}]

    Resume:
      type: object
      additionalProperties: false
      properties:
        reason: {$ref: "#/components/schemas/Reason"}
      examples: [{reason: The ledger is back.}]

    Cancel:
      type: object
      properties:
        reason: {type: string}
      examples: [{reason: The customer withdrew it.}]

    BulkCancel:
      type: object
      additionalProperties: false
      required: [runIds]
      properties:
        runIds: {type: array, minItems: 1, description: At most 100., items: {$ref: "#/components/schemas/Id"}}
        reason: {$ref: "#/components/schemas/Reason"}
      examples: [{runIds: [acme/0Tq7mXc4LbN9sVd2KpWz1e, acme/0Tq8Ha5RcYf3uJm6DxEo9g], reason: The sale was called off.}]

    BulkCancelResult:
      type: object
      additionalProperties: false
      required: [runId, ok]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        ok: {type: boolean}
        status: {$ref: "#/components/schemas/RunStatus"}
        error: {$ref: "#/components/schemas/Error"}

    BulkCancelResults:
      type: object
      additionalProperties: false
      required: [results]
      properties:
        results:
          type: array
          items: {$ref: "#/components/schemas/BulkCancelResult"}
      examples: [{results: [{runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, ok: true, status: cancelled}]}]

    Event:
      type: object
      additionalProperties: false
      required: [eventId, runId, type, payload, timestamp, sequence, schemaVersion]
      properties:
        eventId: {type: string}
        runId: {$ref: "#/components/schemas/Id"}
        type: {type: string}
        payload: {type: object, additionalProperties: true}
        timestamp: {$ref: "#/components/schemas/Time"}
        sequence: {type: integer, minimum: 0}
        schemaVersion: {type: integer, minimum: 1}
        nodeId: {$ref: "#/components/schemas/NodeId"}
        engineVersion: {type: integer}
        causationId: {type: string}
      examples:
        - &event
          eventId: k3Jd8sLq0PzX5vNb2RtYw7
          runId: acme/0Tq7mXc4LbN9sVd2KpWz1e
          type: run.completed
          payload: {outputs: {refunded: 900}}
          timestamp: "2027-01-04T09:41:00.000Z"
          sequence: 7
          schemaVersion: 1

    EventPage:
      type: object
      additionalProperties: false
      required: [runId, events, lastSequence, status, isTerminal]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        lastSequence: {type: integer, minimum: -1}
        status: {$ref: "#/components/schemas/RunStatus"}
        isTerminal: {type: boolean}
      examples: [{runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, events: [*event], lastSequence: 7, status: completed, isTerminal: true}]

    RunOptionsOverlay:
      type: object
      description: For a branch only.
      additionalProperties: false
      properties:
        configurable: {$ref: "#/components/schemas/Configurable"}
        tags: {$ref: "#/components/schemas/Tags"}
        metadata: {type: object, additionalProperties: true}

    Fork:
      type: object
      additionalProperties: false
      required: [mode]
      properties:
        mode: {type: string, enum: [replay, branch]}
        fromSeq: {type: integer, minimum: 0, description: Events below it are copied. A branch needs it; a replay defaults to 0.}
        runOptionsOverlay: {$ref: "#/components/schemas/RunOptionsOverlay"}
      examples: [{mode: branch, fromSeq: 3}]

    ForkedRun:
      type: object
      additionalProperties: false
      required: [runId, sourceRunId, mode, status, eventsUrl]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        sourceRunId: {$ref: "#/components/schemas/Id"}
        fromSeq: {type: integer}
        mode: {type: string, enum: [replay, branch]}
        status: {$ref: "#/components/schemas/RunStatus"}
        eventsUrl: {type: string}
      examples:
        - runId: acme/0Tq8Ha5RcYf3uJm6DxEo9g
          sourceRunId: acme/0Tq7mXc4LbN9sVd2KpWz1e
          fromSeq: 3
          mode: branch
          status: running
          eventsUrl: /runs/acme~2F0Tq8Ha5RcYf3uJm6DxEo9g/events

    EventDiff:
      type: object
      additionalProperties: false
      required: [seq, op]
      properties:
        seq: {type: integer}
        op: {type: string, enum: [added, removed, changed]}
        aEvent: {$ref: "#/components/schemas/Event"}
        bEvent: {$ref: "#/components/schemas/Event"}

    RunDiff:
      type: object
      additionalProperties: false
      required: [a, b, divergedAtSeq, eventDiffs, stateDiff]
      properties:
        a: {$ref: "#/components/schemas/Id"}
        b: {$ref: "#/components/schemas/Id"}
        divergedAtSeq: {type: [integer, "null"]}
        eventDiffs:
          type: array
          items: {$ref: "#/components/schemas/EventDiff"}
        stateDiff: {type: object, additionalProperties: true}
        truncated: {type: boolean}
      examples:
        - a: acme/0Tq7mXc4LbN9sVd2KpWz1e
          b: acme/0Tq8Ha5RcYf3uJm6DxEo9g
          divergedAtSeq: 7
          eventDiffs: [{seq: 7, op: removed, aEvent: *event}]
          stateDiff: {}

    Effect:
      type: object
      additionalProperties: false
      required: [effectId, nodeId, attempt, keying, state, at]
      properties:
        effectId: {$ref: "#/components/schemas/Id"}
        nodeId: {$ref: "#/components/schemas/NodeId"}
        attempt: {type: integer, minimum: 1}
        keying: {type: string, enum: [business-identity, activity-recipe]}
        state: {type: string, enum: [claimed, completed, released, escaped]}
        at: {$ref: "#/components/schemas/Time"}
        invocationId: {type: string}
        providerKey: {type: string}

    EffectLedger:
      type: object
      additionalProperties: false
      required: [runId, effects]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        effects:
          type: array
          items: {$ref: "#/components/schemas/Effect"}
      examples:
        - runId: acme/0Tq7mXc4LbN9sVd2KpWz1e
          effects: [{effectId: acme/0Tq7pWk1OzI4gEr8VcHy6f, nodeId: pay, attempt: 1, keying: activity-recipe, state: completed, at: "2027-01-04T09:41:00.000Z"}]

    Artifact:
      type: object
      additionalProperties: false
      required: [artifactId, artifactType, nodeId, title]
      properties:
        artifactId: {type: string}
        artifactType: {type: string}
        nodeId: {$ref: "#/components/schemas/NodeId"}
        title: {type: string}
        artifactData: {description: Any JSON.}
      examples: [{artifactId: review, artifactType: refund, nodeId: review, title: "Refund 900?", artifactData: {order: A-1001, amount: 900}}]

    A2APart:
      type: object
      additionalProperties: false
      required: [mediaType]
      properties:
        text: {type: string}
        data: {}
        mediaType: {type: string}

    A2AArtifact:
      type: object
      additionalProperties: false
      required: [artifactId, name, parts]
      properties:
        artifactId: {type: string}
        name: {type: string}
        parts:
          type: array
          minItems: 1
          items: {$ref: "#/components/schemas/A2APart"}
      examples: [{artifactId: review, name: "Refund 900?", parts: [{mediaType: application/json, data: {order: A-1001, amount: 900}}]}]

    Signal:
      type: object
      description: A rating, a label and a correction each need the member of that name.
      additionalProperties: false
      required: [kind]
      properties:
        kind: {type: string, enum: [rating, correction, label, flag]}
        rating: {type: integer, minimum: 1, maximum: 5}
        label: {type: string}
        correction: {type: string}

    AnnotationTarget:
      type: object
      additionalProperties: false
      properties:
        eventId: {type: string, minLength: 16, maxLength: 128, pattern: "^[A-Za-z0-9._~-]+$"}
        nodeId: {$ref: "#/components/schemas/NodeId"}

    CreateAnnotation:
      type: object
      additionalProperties: false
      required: [signal]
      properties:
        signal: {$ref: "#/components/schemas/Signal"}
        target: {$ref: "#/components/schemas/AnnotationTarget"}
        note: {type: string}
      examples: [{signal: {kind: rating, rating: 5}}]

    AnnotatedTarget:
      type: object
      additionalProperties: false
      required: [runId]
      properties: {runId: {$ref: "#/components/schemas/Id"}, eventId: {type: string}, nodeId: {$ref: "#/components/schemas/NodeId"}}

    AnnotationActor:
      type: object
      additionalProperties: false
      required: [principalRef]
      properties:
        principalRef: {type: string}

    Annotation:
      type: object
      additionalProperties: false
      required: [annotationId, target, signal, actor, createdAt]
      properties:
        annotationId: {type: string}
        target: {$ref: "#/components/schemas/AnnotatedTarget"}
        signal: {$ref: "#/components/schemas/Signal"}
        actor: {$ref: "#/components/schemas/AnnotationActor"}
        note: {type: string}
        createdAt: {$ref: "#/components/schemas/Time"}
      examples:
        - &annotation
          annotationId: 5hGt2WqZ8nKc1XbV7mLs0d
          target: {runId: acme/0Tq7mXc4LbN9sVd2KpWz1e}
          signal: {kind: rating, rating: 5}
          actor: {principalRef: ana}
          createdAt: "2027-01-04T09:41:00.000Z"

    Annotations:
      type: object
      additionalProperties: false
      required: [annotations]
      properties:
        annotations: {type: array, items: {$ref: "#/components/schemas/Annotation"}}
      examples: [{annotations: [*annotation]}]

    InterruptKind: {type: string, enum: [approval, clarification, external-event, custom]}

    InterruptData:
      type: object
      description: An approval has the members up to `loopback`. The others say which kind has them.
      additionalProperties: true
      properties:
        title: {type: string}
        description: {type: string}
        actions: {type: array, items: {type: string}, description: The actions that this gate offers.}
        artifactId: {type: string}
        artifactType: {type: string}
        artifactData: {description: What is to be approved. Any JSON.}
        requiredApprovals: {type: integer}
        loopback: {$ref: "#/components/schemas/Loopback"}
        questions: {type: array, items: {$ref: "#/components/schemas/Question"}, description: Of a clarification.}
        eventType: {type: string, description: Of an external event.}
        correlation: {type: object, additionalProperties: true, description: Of an external event. The resume value must have the same members and values.}
        customKind: {type: string, description: Of a custom interrupt.}
        payload: {description: Of a custom interrupt. Any JSON.}

    Interrupt:
      type: object
      additionalProperties: false
      required: [kind, key, data]
      properties:
        kind: {$ref: "#/components/schemas/InterruptKind"}
        key: {type: string}
        data: {$ref: "#/components/schemas/InterruptData"}
        resumeSchema: {type: object, additionalProperties: true}
        timeoutMs: {type: integer}
      examples:
        - &interrupt
          kind: approval
          key: review
          data: {title: "Refund 900?", actions: [accept, reject], artifactId: review, artifactType: refund, artifactData: {amount: 900}}

    ResolveInterrupt:
      type: object
      additionalProperties: false
      required: [resumeValue]
      properties:
        resumeValue: {$ref: "#/components/schemas/ResumeValue"}
      examples: [{resumeValue: {action: accept}}]

    ResumeValue:
      description: An approval takes an `ApprovalResponse`, and a clarification `Answers`. An external event or a custom interrupt takes your own JSON.
      # Only the interrupt knows which of these it takes.
      x-left-to-handler: [anyOf]
      anyOf:
        - $ref: "#/components/schemas/ApprovalResponse"
        - $ref: "#/components/schemas/Answers"
        - $ref: "#/components/schemas/CustomObject"
        - $ref: "#/components/schemas/CustomValue"

    ApprovalResponse:
      description: One of the actions that the gate offers. A gate's `resumeSchema` may add members.
      oneOf:
        - $ref: "#/components/schemas/Accept"
        - $ref: "#/components/schemas/Reject"
        - $ref: "#/components/schemas/EditAccept"
        - $ref: "#/components/schemas/Refine"
        - $ref: "#/components/schemas/Ask"
      discriminator:
        propertyName: action
        mapping:
          accept: "#/components/schemas/Accept"
          reject: "#/components/schemas/Reject"
          edit-accept: "#/components/schemas/EditAccept"
          refine: "#/components/schemas/Refine"
          ask: "#/components/schemas/Ask"

    Revision: {type: integer, description: "The approval's `revision` that the person saw. After an edit, an accept needs it."}

    ReplacesAnswer:
      type: string
      description: >-
        The `answerId` of the only standing answer that this vote may set aside, or `""` for none.
        Without it, a vote that gives no answer is refused with 409 while one stands.

    Accept:
      type: object
      description: Approves the artifact as it stands.
      required: [action]
      properties:
        action: {type: string, enum: [accept]}
        feedback: {type: string, description: A comment.}
        revision: {$ref: "#/components/schemas/Revision"}
        replacesAnswer: {$ref: "#/components/schemas/ReplacesAnswer"}
      examples: [{action: accept, feedback: The parcel was lost.}]

    Reject:
      type: object
      description: Refuses the request.
      required: [action]
      properties:
        action: {type: string, enum: [reject]}
        feedback: {type: string, description: A comment.}
        revision: {$ref: "#/components/schemas/Revision"}
      examples: [{action: reject, feedback: It was refunded last week.}]

    EditAccept:
      type: object
      description: Approves a changed artifact.
      required: [action, editedArtifactData]
      properties:
        action: {type: string, enum: [edit-accept]}
        editedArtifactData: {description: "The whole artifact, with the changes."}
        feedback: {type: string, description: A comment.}
        revision: {$ref: "#/components/schemas/Revision"}
        replacesAnswer: {$ref: "#/components/schemas/ReplacesAnswer"}
      examples: [{action: edit-accept, editedArtifactData: {order: A-1001, amount: 450}}]

    Refine:
      type: object
      description: Sends the artifact back for changes.
      required: [action, refineFeedback]
      properties:
        action: {type: string, enum: [refine]}
        refineFeedback: {$ref: "#/components/schemas/RefineFeedback"}
        feedback: {type: string, description: A comment.}
        revision: {$ref: "#/components/schemas/Revision"}
      examples: [{action: refine, refineFeedback: {scope: whole, text: Leave out the postage.}}]

    Ask:
      type: object
      description: Puts a question to the requester. The gate stays open.
      required: [action]
      properties:
        action: {type: string, enum: [ask]}
        question: {type: string}
        feedback: {type: string, description: Stands for the question if that is left out.}
        revision: {$ref: "#/components/schemas/Revision"}
      examples: [{action: ask, question: "Was it sent back?"}]

    RefineFeedback:
      type: object
      additionalProperties: false
      required: [scope]
      properties:
        scope: {type: string, enum: [whole, section, items]}
        text: {type: string, description: What to change.}
        sectionPath: {type: string}
        itemIds: {$ref: "#/components/schemas/Strings"}
        tags: {$ref: "#/components/schemas/Strings"}

    Answers:
      type: object
      required: [answers]
      properties:
        answers: {type: array, items: {$ref: "#/components/schemas/Answer"}}
      examples: [{answers: [{id: region, answer: eu-west}]}]

    Answer:
      type: object
      additionalProperties: false
      required: [id, answer]
      properties:
        id: {type: string, description: The question's.}
        answer: {description: Any JSON that fits the question's schema.}

    CustomObject:
      type: object
      description: Your own object. It is typed without `action` and `answers`, so that a mistaken response does not pass for one.
      additionalProperties: true
      properties: {action: false, answers: false}

    CustomValue:
      description: Your own JSON of any other shape. In TypeScript, an object with `action` or `answers` needs a cast.
      anyOf:
        - {type: [string, number, boolean, "null"]}
        - {type: array, items: {}}
        - {type: object, minProperties: 1}

    Resolution:
      type: object
      additionalProperties: false
      required: [runId, nodeId, status]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        nodeId: {$ref: "#/components/schemas/NodeId"}
        status: {$ref: "#/components/schemas/RunStatus"}
        outputs: {$ref: "#/components/schemas/RunOutputs"}
        error: {$ref: "#/components/schemas/RunError"}
      examples: [{runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, nodeId: review, status: running}]

    SigningSecret: {type: string, minLength: 1, maxLength: 512, description: "For Standard Webhooks, `whsec_` and 24 to 64 bytes in base64."}
    EventTypes: {type: array, minItems: 1, maxItems: 200, items: {type: string, minLength: 1, maxLength: 256}}

    RegisterWebhook:
      type: object
      additionalProperties: false
      required: [url, events]
      properties:
        url: {type: string, description: "A public https URL of at most 2,048 characters, unless the operator allows more."}
        events: {$ref: "#/components/schemas/EventTypes"}
        secret: {$ref: "#/components/schemas/SigningSecret"}
        tags: {$ref: "#/components/schemas/Tags", description: Deliver only for runs that have one of these.}
        signatureAlgorithms: {type: array, minItems: 1, uniqueItems: true, description: Must include `v1`., items: {type: string, enum: [v1, standard-webhooks-1]}}
      examples: [{url: "https://shop.example.com/runs", events: [run.completed, run.failed]}]

    RegisteredWebhook:
      type: object
      additionalProperties: false
      required: [webhookId]
      properties:
        webhookId: {$ref: "#/components/schemas/Id"}
        subscriptionId: {$ref: "#/components/schemas/Id", description: The same as `webhookId`.}
        url: {type: string}
        createdAt: {$ref: "#/components/schemas/Time"}
        secret: {type: string}
        signatureAlgorithms: {$ref: "#/components/schemas/Strings"}
      examples:
        - webhookId: acme/0Tp2Fe6UhQ0tAx7NjLs3db
          url: "https://shop.example.com/runs"
          createdAt: "2027-01-04T09:30:00.000Z"
          secret: whsec_ZXhhbXBsZS1vbmx5LW5vdC1hLXJlYWwtc2VjcmV0

    RotateSecret:
      type: object
      additionalProperties: false
      properties:
        secret: {$ref: "#/components/schemas/SigningSecret"}
      examples: [{secret: whsec_ZXhhbXBsZS1vbmx5LW5vdC1hLXJlYWwtc2VjcmV0}]

    ReplaceSecret:
      type: object
      additionalProperties: false
      required: [secret]
      properties:
        secret: {$ref: "#/components/schemas/SigningSecret"}
      examples: [{secret: whsec_ZXhhbXBsZS1vbmx5LW5vdC1hLXJlYWwtc2VjcmV0}]

    Rotation:
      type: object
      additionalProperties: false
      required: [rotatedAt, previousSecretExpiresAt]
      properties:
        secret: {type: string, description: Only if the host generated it.}
        rotatedAt: {$ref: "#/components/schemas/Time"}
        previousSecretExpiresAt: {$ref: "#/components/schemas/Time"}
      examples: [{rotatedAt: "2027-01-04T09:30:00.000Z", previousSecretExpiresAt: "2027-01-05T09:30:00.000Z"}]

    DeadLetter:
      type: object
      additionalProperties: false
      required: [deliveryId, webhookId, runId, eventId, eventType, attempts, deadLetteredAt, expiresAt, reason]
      properties:
        deliveryId: {$ref: "#/components/schemas/Id"}
        webhookId: {$ref: "#/components/schemas/Id"}
        runId: {$ref: "#/components/schemas/Id"}
        eventId: {type: string}
        eventType: {type: string}
        attempts: {type: integer, minimum: 1}
        deadLetteredAt: {$ref: "#/components/schemas/Time"}
        expiresAt: {$ref: "#/components/schemas/Time"}
        reason: {type: string, enum: [retries_exhausted, payload_unprojectable]}
        lastStatus: {type: integer}

    DeadLetterPage:
      type: object
      additionalProperties: false
      required: [deliveries]
      properties:
        deliveries:
          type: array
          items: {$ref: "#/components/schemas/DeadLetter"}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
      examples:
        - deliveries: [{deliveryId: acme/0Tq7pWk1OzI4gEr8VcHy6f, webhookId: acme/0Tp2Fe6UhQ0tAx7NjLs3db, runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, eventId: k3Jd8sLq0PzX5vNb2RtYw7, eventType: run.completed, attempts: 12, deadLetteredAt: "2027-01-05T09:30:00.000Z", expiresAt: "2027-02-04T09:30:00.000Z", reason: retries_exhausted, lastStatus: 503}]

    AuditCheckpoint:
      type: object
      additionalProperties: false
      required: [checkpoint, atSequence, merkleRoot, signature]
      properties: {checkpoint: {type: string}, atSequence: {type: integer}, merkleRoot: {type: string}, signature: {type: string}}

    AuditAnomaly:
      type: object
      additionalProperties: false
      required: [atSeq]
      properties:
        atSeq: {type: integer}
        kind: {type: string, enum: [chain-break, hash-mismatch, missing-entry, merkle-mismatch, signature-invalid]}
        expectedPrevHash: {type: [string, "null"]}
        actualPrevHash: {type: [string, "null"]}
        checkpoint: {type: string}
        detail: {type: string}

    AuditVerdict:
      type: object
      additionalProperties: false
      required: [fromSeq, toSeq, chainValid, checkpoints, anomalies]
      properties:
        fromSeq: {type: integer}
        toSeq: {type: integer}
        chainValid: {type: boolean}
        checkpointsValid: {type: boolean}
        checkpoints:
          type: array
          items: {$ref: "#/components/schemas/AuditCheckpoint"}
        anomalies:
          type: array
          items: {$ref: "#/components/schemas/AuditAnomaly"}
      examples: [{fromSeq: 0, toSeq: 41, chainValid: true, checkpoints: [], anomalies: []}]

    ApprovalRound:
      type: object
      description: How this gate ended the last time that the run reached it.
      properties:
        approvalId: {$ref: "#/components/schemas/Id"}
        outcome: {type: string}
        artifact: {}
        votes: {type: array, items: {$ref: "#/components/schemas/Vote"}}
        feedback: {type: string}

    Audience:
      type: object
      description: Whom the gate names now, after escalation and reassignment.
      properties: {people: {$ref: "#/components/schemas/Strings"}, groups: {$ref: "#/components/schemas/Strings"}, roles: {$ref: "#/components/schemas/Strings"}}

    Escalation:
      type: object
      properties:
        people: {$ref: "#/components/schemas/Strings"}
        groups: {$ref: "#/components/schemas/Strings"}
        roles: {$ref: "#/components/schemas/Strings"}
        at: {$ref: "#/components/schemas/Time"}
        reached: {type: boolean}

    Reassignment:
      type: object
      properties:
        from: {type: string}
        to: {$ref: "#/components/schemas/Strings"}
        by: {type: string}
        reason: {type: string}
        at: {$ref: "#/components/schemas/Time"}

    Loopback:
      type: object
      required: [round, maxIterations, exhausted]
      properties:
        round: {type: integer}
        maxIterations: {type: integer}
        exhausted: {type: boolean}

    Question:
      type: object
      required: [id, question]
      properties:
        id: {type: string}
        question: {type: string}
        schema: {type: object, additionalProperties: true, description: A JSON Schema that the answer must fit.}
        optional: {type: boolean}

    Outcome:
      type: string
      description: Only `approved` is a plain yes. After `edited`, act on the approval's `artifact`.
      enum: [pending, approved, edited, sent-back, rejected, timed-out, cancelled, answered]

    Approval:
      type: object
      description: A list shows only the members up to `decidedBy`.
      additionalProperties: false
      required: [approvalId, runId, workflowId, nodeId, kind, title, outcome, raisedAt, accepts, requiredApprovals]
      properties:
        approvalId: {$ref: "#/components/schemas/Id"}
        runId: {$ref: "#/components/schemas/Id"}
        workflowId: {$ref: "#/components/schemas/Name"}
        nodeId: {$ref: "#/components/schemas/NodeId"}
        kind: {$ref: "#/components/schemas/InterruptKind"}
        title: {type: string}
        outcome: {$ref: "#/components/schemas/Outcome"}
        raisedAt: {$ref: "#/components/schemas/Time"}
        deadline: {$ref: "#/components/schemas/Time"}
        requester: {$ref: "#/components/schemas/Person"}
        revision: {type: integer, description: Counts the edits. Put it in a resume value to vote on this revision only. An accept needs it once it is above 0.}
        accepts: {type: integer}
        requiredApprovals: {type: integer}
        closedAt: {$ref: "#/components/schemas/Time"}
        decidedBy: {type: array, description: Those whose votes stand., items: {$ref: "#/components/schemas/Person"}}
        description: {type: string}
        actions: {$ref: "#/components/schemas/Strings"}
        artifactType: {type: string}
        artifact: {description: "With every edit, so once approved it is what was approved."}
        originalArtifact: {description: "As first asked, once it has been edited."}
        editRule: {type: string}
        artifactSchema: {type: object, additionalProperties: true, description: What an edited artifact must fit. Without it an edit keeps the members and their types.}
        lastRound: {$ref: "#/components/schemas/ApprovalRound"}
        approvers: {$ref: "#/components/schemas/Audience"}
        escalations:
          type: array
          items: {$ref: "#/components/schemas/Escalation"}
        reassignments:
          type: array
          items: {$ref: "#/components/schemas/Reassignment"}
        toldOnly: {type: integer, description: "Set when the gate names more people than are sent a notice. The others find it in their inbox."}
        undelivered: {type: array, items: {$ref: "#/components/schemas/Person"}, description: People whose latest notice of an open request bounced or was given up.}
        requireEach: {type: boolean}
        requireComment: {$ref: "#/components/schemas/Strings"}
        rejectionPolicy: {type: string, enum: [single-veto, majority]}
        loopback: {$ref: "#/components/schemas/Loopback"}
        questions: {type: array, items: {$ref: "#/components/schemas/Question"}}
        data: {type: object, additionalProperties: true, description: Of an external event or a custom interrupt.}
        resumeSchema: {type: object, additionalProperties: true}
        votes: {type: array, items: {$ref: "#/components/schemas/Vote"}}
        superseded: {type: array, items: {$ref: "#/components/schemas/Vote"}, description: The votes that an edit or another answer set aside.}
        asks: {type: array, items: {$ref: "#/components/schemas/Vote"}, description: "The conversation, oldest first. Each `action` is `ask` or `reply`."}
        reason: {type: string, enum: [quorum-reject, no-quorum], description: Explains a rejection that no single vote does.}
        approvedByRule: {type: string, description: "The `autoApprove` condition, if that is what approved it."}
        feedback: {type: string, description: The comment of the response that decided.}
        refineFeedback: {$ref: "#/components/schemas/RefineFeedback"}
        answer: {description: "The resume value of an interrupt that is not an approval. Of an approval with a quorum, the members on which its accepts agree."}
        answerId: {type: string, description: "Names the standing answer of an open approval, even an empty one, for `replacesAnswer`."}
        canDecide: {type: boolean}
        refusal: {type: string, description: Why the caller cannot decide.}
        viewer: {type: string, description: Whom the caller's response would count for.}
        yourVote: {type: string}
        canReply: {type: boolean}
        standingInFor: {$ref: "#/components/schemas/Person"}
      examples:
        - &approval
          approvalId: acme/0Tq7nBv8GkS1yCw5ZrMi4a
          runId: acme/0Tq7mXc4LbN9sVd2KpWz1e
          workflowId: refund
          nodeId: review
          kind: approval
          title: "Refund 900?"
          outcome: pending
          raisedAt: "2027-01-04T09:30:00.000Z"
          deadline: "2027-01-05T09:30:00.000Z"
          requester: {id: shop}
          accepts: 0
          requiredApprovals: 1

    Person:
      type: object
      additionalProperties: false
      required: [id]
      properties:
        id: {type: string}
        name: {type: string}

    Vote:
      type: object
      additionalProperties: false
      required: [action, at]
      properties:
        voter: {type: string}
        name: {type: string}
        action: {type: string}
        comment: {type: string}
        surface: {type: string}
        onBehalfOf: {$ref: "#/components/schemas/Person"}
        revision: {type: integer, description: That of the artifact at the time.}
        at: {$ref: "#/components/schemas/Time"}

    UnreachedApprover:
      type: object
      additionalProperties: false
      required: [approver, deliveryId]
      properties: {approver: {type: string}, deliveryId: {$ref: "#/components/schemas/Id"}}

    StuckApproval:
      type: object
      additionalProperties: false
      required: [approval]
      properties:
        approval: {$ref: "#/components/schemas/Approval"}
        undecidable: {type: string, description: Why nobody could decide it.}
        unreached:
          type: array
          description: Those who have yet to vote, and whose email was given up.
          items: {$ref: "#/components/schemas/UnreachedApprover"}

    StuckPage:
      type: object
      additionalProperties: false
      required: [stuck]
      properties:
        stuck:
          type: array
          items: {$ref: "#/components/schemas/StuckApproval"}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
      examples: [{stuck: [{approval: *approval, unreached: [{approver: ana, deliveryId: acme/0Tq7pWk1OzI4gEr8VcHy6f}]}]}]

    Reply:
      type: object
      additionalProperties: false
      required: [text]
      properties:
        text: {type: string}
      examples: [{text: "Yes, it came back on Monday."}]

    Reassign:
      type: object
      additionalProperties: false
      required: [to, reason]
      properties:
        from: {type: string, description: "The one approver to replace. Without it, everyone whom the gate names is replaced."}
        to: {type: [string, array], items: {type: string}, description: "Someone on record, by id or address, or a list of them."}
        reason: {type: string}
      examples: [{from: ana, to: [ben], reason: Ana has left.}]

    Amended:
      type: object
      additionalProperties: false
      required: [approvalId, runId]
      properties:
        approvalId: {$ref: "#/components/schemas/Id"}
        runId: {$ref: "#/components/schemas/Id"}
      examples: [{approvalId: acme/0Tq7nBv8GkS1yCw5ZrMi4a, runId: acme/0Tq7mXc4LbN9sVd2KpWz1e}]

    ApprovalPage:
      type: object
      additionalProperties: false
      required: [approvals]
      properties:
        approvals: {type: array, items: {$ref: "#/components/schemas/Approval"}}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
        indexing: {$ref: "#/components/schemas/Indexing"}
      examples: [{approvals: [*approval]}]

    Webhook:
      type: object
      additionalProperties: false
      required: [webhookId, url, events, tags, signatureAlgorithms, method, headerNames, paused, createdAt, health]
      properties:
        webhookId: {$ref: "#/components/schemas/Id"}
        url: {type: string, description: A password or a query is shown as `xxxxx`.}
        events: {$ref: "#/components/schemas/Strings"}
        tags: {$ref: "#/components/schemas/Strings"}
        signatureAlgorithms: {$ref: "#/components/schemas/Strings"}
        method: {type: string}
        headerNames: {$ref: "#/components/schemas/Strings", description: The values of custom headers are never shown.}
        connectTimeoutMs: {type: integer}
        responseTimeoutMs: {type: integer}
        maxResponseBytes: {type: integer}
        rateLimit: {type: number, format: double}
        standardHeaders: {type: boolean}
        paused: {type: boolean}
        disabledAt: {$ref: "#/components/schemas/Time", description: Set while it is paused because its receiver answered 410.}
        createdAt: {$ref: "#/components/schemas/Time"}
        previousSecretExpiresAt: {$ref: "#/components/schemas/Time"}
        health: {$ref: "#/components/schemas/WebhookHealth"}
      examples:
        - &webhook
          webhookId: acme/0Tp2Fe6UhQ0tAx7NjLs3db
          url: "https://shop.example.com/runs"
          events: [run.completed]
          tags: []
          signatureAlgorithms: [v1]
          method: POST
          headerNames: []
          paused: false
          createdAt: "2027-01-04T09:30:00.000Z"
          health: {status: ok, consecutiveFailures: 0, pending: 0, deadLetters: 0}

    WebhookHealth:
      type: object
      additionalProperties: false
      required: [status, consecutiveFailures, pending, deadLetters]
      properties:
        status: {type: string, enum: [ok, failing, probing, paused, disabled, invalid]}
        problem: {type: string, description: "As a rule, the last attempt's error."}
        consecutiveFailures: {type: integer}
        lastAttempt: {$ref: "#/components/schemas/Attempt"}
        lastSuccessAt: {$ref: "#/components/schemas/Time"}
        pending: {type: integer}
        deadLetters: {type: integer}

    OriginHealth:
      type: object
      additionalProperties: false
      required: [status, consecutiveFailures]
      properties:
        status: {type: string, enum: [ok, failing]}
        problem: {type: string}
        consecutiveFailures: {type: integer}
        lastAttempt: {$ref: "#/components/schemas/Attempt"}
        lastSuccessAt: {$ref: "#/components/schemas/Time"}

    Origin:
      type: object
      additionalProperties: false
      required: [channel, health]
      properties:
        channel: {type: string, enum: [callback, email, slack]}
        origin: {type: string, description: Absent for the host's mail server.}
        health: {$ref: "#/components/schemas/OriginHealth"}

    Origins:
      type: object
      additionalProperties: false
      required: [origins]
      properties:
        origins:
          type: array
          items: {$ref: "#/components/schemas/Origin"}
      examples: [{origins: [{channel: callback, origin: "https://shop.example.com", health: {status: ok, consecutiveFailures: 0}}]}]

    Webhooks:
      type: object
      additionalProperties: false
      required: [webhooks]
      properties:
        webhooks: {type: array, items: {$ref: "#/components/schemas/Webhook"}}
      examples: [{webhooks: [*webhook]}]

    UpdateWebhook:
      type: object
      description: What is left out stays as it is. A number of 0 goes back to the default.
      additionalProperties: false
      properties:
        url: {type: string}
        events: {$ref: "#/components/schemas/EventTypes"}
        tags: {$ref: "#/components/schemas/Tags"}
        method: {type: string, description: "POST, PUT or PATCH, in any letter case."}
        headers: {type: object, additionalProperties: {type: string}, description: Replaces every custom header.}
        connectTimeoutMs: {type: integer, minimum: 0}
        responseTimeoutMs: {type: integer, minimum: 0}
        maxResponseBytes: {type: integer, minimum: 0}
        rateLimit: {type: number, format: double, minimum: 0, description: Attempts a second.}
        standardHeaders: {type: boolean, description: "Also send the headers of Standard Webhooks, with no challenge."}
      examples: [{events: [run.failed], rateLimit: 10}]

    Ping:
      type: object
      additionalProperties: false
      required: [delivered, at, durationMs]
      properties:
        delivered: {type: boolean}
        at: {$ref: "#/components/schemas/Time"}
        durationMs: {type: integer}
        origin: {type: string, description: Where it went.}
        status: {type: integer}
        error: {type: string}
      examples: [{delivered: true, at: "2027-01-04T09:30:00.000Z", durationMs: 42, status: 204}]

    Attempt:
      type: object
      additionalProperties: false
      required: [at, durationMs]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        durationMs: {type: integer}
        origin: {type: string, description: Where it went.}
        status: {type: integer}
        error: {type: string}

    DeliveryState: {type: string, enum: [pending, delivered, dead, withdrawn]}

    Delivery:
      type: object
      additionalProperties: false
      required: [deliveryId, kind, eventId, eventType, state, createdAt, attemptCount, attempts]
      properties:
        deliveryId: {$ref: "#/components/schemas/Id"}
        kind: {type: string, enum: [webhook, callback, notice, email, slack]}
        webhookId: {$ref: "#/components/schemas/Id"}
        origin: {type: string, description: "Of a callback's URL, whose path may hold a secret."}
        recipient: {type: string}
        runId: {$ref: "#/components/schemas/Id"}
        eventId: {type: string}
        eventType: {type: string}
        state: {$ref: "#/components/schemas/DeliveryState"}
        createdAt: {$ref: "#/components/schemas/Time"}
        nextAttemptAt: {$ref: "#/components/schemas/Time"}
        endedAt: {$ref: "#/components/schemas/Time"}
        reason: {type: string, description: "Why it is dead or withdrawn, or why a pending one gets no attempts."}
        explanation: {type: string, description: The reason in words.}
        attemptCount: {type: integer}
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
      examples:
        - &delivery
          deliveryId: acme/0Tq7pWk1OzI4gEr8VcHy6f
          kind: webhook
          webhookId: acme/0Tp2Fe6UhQ0tAx7NjLs3db
          runId: acme/0Tq7mXc4LbN9sVd2KpWz1e
          eventId: k3Jd8sLq0PzX5vNb2RtYw7
          eventType: run.completed
          state: pending
          createdAt: "2027-01-04T09:41:00.000Z"
          attemptCount: 1
          attempts: [{at: "2027-01-04T09:41:00.000Z", durationMs: 42, status: 503}]

    DeliveryPage:
      type: object
      additionalProperties: false
      required: [deliveries]
      properties:
        deliveries: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
      examples: [{deliveries: [*delivery]}]

    Redelivery:
      type: object
      additionalProperties: false
      description: Selects dead letters by when they died. An empty object selects them all.
      properties:
        since: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/Time"}
        webhookId: {$ref: "#/components/schemas/Id"}
      examples: [{since: "2027-01-04T09:30:00.000Z", webhookId: acme/0Tp2Fe6UhQ0tAx7NjLs3db}]

    Redelivered:
      type: object
      additionalProperties: false
      required: [redelivered]
      properties:
        redelivered: {type: integer}
      examples: [{redelivered: 3}]

    CurrentSecret:
      type: object
      additionalProperties: false
      required: [secret]
      properties:
        secret: {type: string}
        previousSecretExpiresAt: {$ref: "#/components/schemas/Time"}
      examples: [{secret: whsec_ZXhhbXBsZS1vbmx5LW5vdC1hLXJlYWwtc2VjcmV0}]

    WorkflowSummary:
      type: object
      additionalProperties: false
      required: [id, name, version, hash, active, source]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        name: {type: string}
        version: {type: string}
        hash: {type: string}
        active: {type: boolean}
        source: {type: string, enum: [built-in, folder, tenant]}
        revision: {type: integer}
        updatedAt: {$ref: "#/components/schemas/Time"}
        updatedBy: {type: string}
        problems: {type: array, items: {$ref: "#/components/schemas/Finding"}, description: The first few reasons why a stored definition would be refused today.}
        warnings: {type: array, items: {$ref: "#/components/schemas/Finding"}, description: What loads and is probably not meant. A list of workflows gives the first few.}
      examples:
        - &workflowSummary
          id: refund
          name: Refund an order
          version: "1"
          hash: 9f2c41d7
          active: true
          source: tenant
          revision: 2
          updatedBy: ana

    Workflows:
      type: object
      additionalProperties: false
      required: [workflows]
      properties:
        workflows: {type: array, items: {$ref: "#/components/schemas/WorkflowSummary"}}
      examples: [{workflows: [*workflowSummary]}]

    WorkflowRevisions:
      type: object
      additionalProperties: false
      required: [revisions]
      properties:
        revisions: {type: array, items: {$ref: "#/components/schemas/WorkflowSummary"}}
      examples: [{revisions: [*workflowSummary]}]

    Hook:
      type: object
      additionalProperties: false
      required: [workflowId, triggerId, url, verify, enabled]
      properties:
        workflowId: {type: string}
        triggerId: {type: string}
        url: {type: string}
        verify: {type: string, enum: [wophost, stripe, github, shopify, slack, svix]}
        enabled: {type: boolean}
        secret: {type: string, description: Left out once the sender's own has been stored.}
        senderSecret: {type: boolean}
        previousSecretExpiresAt: {$ref: "#/components/schemas/Time"}
      examples:
        - &hook {workflowId: refund, triggerId: shop, url: "https://wophost.example.com/hooks/acme/refund/shop", verify: stripe, enabled: true}

    HookSummary:
      type: object
      additionalProperties: false
      required: [workflowId, triggerId, url, verify, enabled]
      properties:
        workflowId: {type: string}
        triggerId: {type: string}
        url: {type: string}
        verify: {type: string, enum: [wophost, stripe, github, shopify, slack, svix]}
        enabled: {type: boolean}

    Firing:
      type: object
      additionalProperties: false
      required: [scheduledFor, firedAt, outcome]
      properties:
        scheduledFor: {type: string, format: date-time}
        firedAt: {type: string, format: date-time}
        outcome: {type: string, enum: [started, skipped, missed, refused]}
        reason: {type: string}
        runId: {type: string, description: "The run that it started, or the open one that it was skipped for."}

    Schedule:
      type: object
      additionalProperties: false
      required: [workflowId, triggerId, cron, timezone, overlap, missedFirePolicy, status]
      properties:
        workflowId: {type: string}
        triggerId: {type: string}
        cron: {type: string}
        timezone: {type: string}
        overlap: {type: string, enum: [skip, allow]}
        missedFirePolicy: {type: string, enum: [fire-once, skip]}
        status: {type: string, enum: [active, paused, "off", disabled], description: "A folder's schedule is off until the tenant resumes it."}
        nextFireAt: {type: string, format: date-time}
        problem: {type: string, description: Why a tick that is due has not started its run.}
        lastFiring: {$ref: "#/components/schemas/Firing"}
        upcoming: {type: array, items: {type: string, format: date-time}, description: "The next ticks, in the schedule's zone. Only getSchedule gives them."}
        firings: {type: array, items: {$ref: "#/components/schemas/Firing"}, description: "The latest 100, newest first. Only getSchedule gives them."}
      examples:
        - &schedule
          workflowId: nightly-check
          triggerId: nightly
          cron: "0 2 * * *"
          timezone: Europe/Berlin
          overlap: skip
          missedFirePolicy: fire-once
          status: active
          nextFireAt: "2027-01-05T01:00:00.000Z"

    Schedules:
      type: object
      additionalProperties: false
      required: [schedules]
      properties:
        schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}
      examples: [{schedules: [*schedule]}]

    WantedWebhook:
      type: object
      description: A setting that is left out has its default. Without a secret, any secret matches.
      additionalProperties: false
      required: [url, events]
      properties:
        url: {type: string}
        events: {$ref: "#/components/schemas/EventTypes"}
        tags: {$ref: "#/components/schemas/Tags"}
        secret: {type: string}
        method: {type: string}
        headers: {type: object, additionalProperties: {type: string}}
        connectTimeoutMs: {type: integer, minimum: 0}
        responseTimeoutMs: {type: integer, minimum: 0}
        maxResponseBytes: {type: integer, minimum: 0}
        rateLimit: {type: number, format: double, minimum: 0}
        standardHeaders: {type: boolean}
      examples: [{url: "https://shop.example.com/runs", events: [run.completed]}]

    WebhookMatch:
      type: object
      additionalProperties: false
      required: [webhookId, differs]
      properties:
        webhookId: {type: string}
        differs: {type: array, items: {type: string}}

    WebhookComparison:
      type: object
      additionalProperties: false
      required: [matches]
      properties:
        matches:
          type: array
          description: The closest first.
          items: {$ref: "#/components/schemas/WebhookMatch"}
      examples: [{matches: [{webhookId: acme/0Tp2Fe6UhQ0tAx7NjLs3db, differs: [events]}]}]

    OAuthComparison:
      type: object
      additionalProperties: false
      required: [exists, differs]
      properties:
        exists: {type: boolean}
        differs: {type: array, items: {type: string}}
      examples: [{exists: true, differs: [scopes]}]

    Hooks:
      type: object
      additionalProperties: false
      required: [hooks]
      properties:
        hooks: {type: array, items: {$ref: "#/components/schemas/HookSummary"}}
      examples: [{hooks: [*hook]}]

    SetHookSecret:
      type: object
      additionalProperties: false
      required: [secret]
      properties:
        secret: {type: string}
        overlapSeconds: {type: integer, minimum: 0, maximum: 604800, description: How long the old secret is still accepted. The default is 0.}
      examples: [{secret: whsec_ZXhhbXBsZS1vbmx5LW5vdC1hLXJlYWwtc2VjcmV0}]

    RotateHookSecret:
      type: object
      additionalProperties: false
      properties:
        overlapSeconds: {type: integer, minimum: 0, maximum: 604800, description: How long the old secret is still accepted. The default is a day.}
      examples: [{overlapSeconds: 3600}]

    HookMessage:
      type: object
      additionalProperties: false
      required: [receivedAt, outcome]
      properties:
        receivedAt: {$ref: "#/components/schemas/Time"}
        outcome: {type: string, enum: [started, duplicate, ignored, answered, refused]}
        event: {type: string, description: The sender's name for what happened.}
        reason: {type: string}
        runId: {$ref: "#/components/schemas/Id"}

    HookMessages:
      type: object
      additionalProperties: false
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/HookMessage"}}
      examples:
        - {messages: [{receivedAt: "2027-01-04T09:30:00.000Z", outcome: started, event: charge.dispute.created, runId: acme/0Tq7mXc4LbN9sVd2KpWz1e}]}

    HookReceipt:
      type: object
      additionalProperties: false
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        duplicate: {type: boolean, description: An earlier copy of the message started the run.}
        ignored: {type: boolean, description: The trigger's when left the message out.}
        challenge: {type: string, description: The answer to an OpenWOP host that is verifying the hook as an endpoint.}
      examples: [{runId: acme/0Tq7mXc4LbN9sVd2KpWz1e}]

    ResultReceipt:
      type: object
      required: [received]
      properties:
        received: {type: boolean}
      examples: [{received: true}]

    PutOAuthProvider:
      type: object
      additionalProperties: false
      required: [tokenUrl, clientId, clientSecret, hosts]
      properties:
        tokenUrl: {type: string}
        clientId: {type: string}
        scopes: {$ref: "#/components/schemas/Strings"}
        audience: {type: string, description: "The API that tokens are for, if the provider asks."}
        hosts: {$ref: "#/components/schemas/Strings", description: The only hosts that its tokens may be sent to.}
        clientSecret: {type: string}
      examples: [{tokenUrl: "https://login.example.com/token", clientId: wophost, clientSecret: example, hosts: [ledger.example.com]}]

    OAuthProvider:
      type: object
      additionalProperties: false
      required: [name, tokenUrl, clientId, hosts, updatedAt]
      properties:
        name: {type: string}
        tokenUrl: {type: string}
        clientId: {type: string}
        scopes: {$ref: "#/components/schemas/Strings"}
        audience: {type: string, description: "The API that tokens are for, if the provider asks."}
        hosts: {$ref: "#/components/schemas/Strings", description: The only hosts that its tokens may be sent to.}
        updatedAt: {$ref: "#/components/schemas/Time"}
      examples:
        - &provider
          name: ledger
          tokenUrl: "https://login.example.com/token"
          clientId: wophost
          hosts: [ledger.example.com]
          updatedAt: "2027-01-04T09:30:00.000Z"

    OAuthProviders:
      type: object
      additionalProperties: false
      required: [providers]
      properties:
        providers: {type: array, items: {$ref: "#/components/schemas/OAuthProvider"}}
      examples: [{providers: [*provider]}]

    PutSecret:
      type: object
      additionalProperties: false
      required: [value, hosts]
      properties:
        value: {type: string}
        hosts: {$ref: "#/components/schemas/Strings", description: The only hosts that it may be sent to.}
      examples: [{value: example, hosts: [pay.example.com]}]

    Secret:
      type: object
      additionalProperties: false
      required: [name, hosts, updatedAt]
      properties:
        name: {type: string}
        hosts: {$ref: "#/components/schemas/Strings"}
        updatedAt: {$ref: "#/components/schemas/Time"}
      examples: [&secret {name: payments, hosts: [pay.example.com], updatedAt: "2027-01-04T09:30:00.000Z"}]

    Secrets:
      type: object
      additionalProperties: false
      required: [secrets]
      properties:
        secrets: {type: array, items: {$ref: "#/components/schemas/Secret"}}
      examples: [{secrets: [*secret]}]

    PutApprover:
      type: object
      additionalProperties: false
      properties:
        name: {type: string}
        email: {type: string}
        notificationUrl: {type: string, description: Gets a signed POST that holds the person's link.}
        groups: {$ref: "#/components/schemas/Strings"}
        roles: {$ref: "#/components/schemas/Strings"}
        oidcSubject: {type: string, description: "The `sub` of the person's login."}
        slack: {$ref: "#/components/schemas/SlackAccount"}
        away: {$ref: "#/components/schemas/Away"}
      examples: [{name: Ana Silva, email: ana@example.com, groups: [finance]}]

    SlackAccountOrNull:
      type: [object, "null"]
      additionalProperties: false
      required: [team, user]
      properties:
        team: {type: string}
        user: {type: string}

    AwayOrNull:
      type: [object, "null"]
      additionalProperties: false
      required: [until, delegate]
      properties: {from: {type: string}, until: {type: string}, delegate: {type: string}}

    PatchApprover:
      type: object
      description: A null clears a member.
      additionalProperties: false
      # Without x-omitempty, a Go client would send null for every member that it left unset.
      properties:
        name: {type: [string, "null"], x-omitempty: true}
        email: {type: [string, "null"], x-omitempty: true}
        notificationUrl: {type: [string, "null"], x-omitempty: true}
        groups: {type: [array, "null"], items: {type: string}, x-omitempty: true}
        roles: {type: [array, "null"], items: {type: string}, x-omitempty: true}
        oidcSubject: {type: [string, "null"], x-omitempty: true}
        slack: {$ref: "#/components/schemas/SlackAccountOrNull", x-omitempty: true}
        away: {$ref: "#/components/schemas/AwayOrNull", x-omitempty: true}
      examples: [{groups: [finance, managers], away: null}]

    Away:
      type: object
      additionalProperties: false
      required: [until, delegate]
      properties:
        from: {type: string, description: "A date in UTC or an RFC 3339 time. Without it, the absence has begun."}
        until: {type: string, description: "A date in UTC, which is included, or an RFC 3339 time."}
        delegate: {type: string, description: The id or address of someone on record.}
      examples: [{until: "2027-01-15", delegate: ben}]

    Absence:
      type: object
      additionalProperties: false
      required: [id]
      properties:
        id: {type: string}
        away: {$ref: "#/components/schemas/Away"}
      examples: [{id: ana, away: {until: "2027-01-15", delegate: ben}}]

    Approver:
      type: object
      additionalProperties: false
      required: [id, groups, roles]
      properties:
        id: {type: string}
        name: {type: string}
        email: {type: string}
        notificationUrl: {type: string}
        groups: {$ref: "#/components/schemas/Strings"}
        roles: {$ref: "#/components/schemas/Strings"}
        oidcSubject: {type: string}
        slack: {$ref: "#/components/schemas/SlackAccount"}
        away: {$ref: "#/components/schemas/Away"}
      examples: [&approver {id: ana, name: Ana Silva, email: ana@example.com, groups: [finance], roles: []}]

    SlackAccount:
      type: object
      additionalProperties: false
      required: [team, user]
      properties:
        team: {type: string}
        user: {type: string}

    LinkSlackAccount:
      type: object
      additionalProperties: false
      properties:
        user: {type: string, maxLength: 32, description: A member id. The default is whoever has the approver's email address.}
      examples: [{user: U0456EFGH}]

    SlackLink:
      type: object
      additionalProperties: false
      required: [id, team, user, name]
      properties:
        id: {type: string}
        team: {type: string}
        user: {type: string}
        name: {type: string, description: The member's name in Slack.}
      examples: [{id: ana, team: T0123ABCD, user: U0456EFGH, name: Ana Silva}]

    SlackCredentials:
      type: object
      description: The bot token, and one of the other two.
      additionalProperties: false
      required: [botToken]
      properties:
        botToken: {type: string, maxLength: 512}
        signingSecret: {type: string, maxLength: 512, description: For a request URL.}
        appToken: {type: string, maxLength: 512, description: For Socket Mode.}
      examples: [{botToken: xoxb-example, appToken: xapp-example}]

    SlackConnection:
      type: object
      additionalProperties: false
      required: [team, teamName, mode, connectedAt]
      properties:
        team: {type: string}
        teamName: {type: string}
        mode: {type: string, enum: [request-url, socket]}
        requestUrl: {type: string}
        socket: {type: string, description: "`connecting`, `connected`, or why the answering host is not."}
        connectedAt: {$ref: "#/components/schemas/Time"}
      examples: [{team: T0123ABCD, teamName: Acme, mode: socket, socket: connected, connectedAt: "2027-01-04T09:30:00.000Z"}]

    ApproverPage:
      type: object
      additionalProperties: false
      required: [approvers]
      properties:
        approvers: {type: array, items: {$ref: "#/components/schemas/Approver"}}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
      examples: [{approvers: [*approver]}]

    CreateKey:
      type: object
      additionalProperties: false
      required: [subject]
      properties:
        subject: {type: string}
        scopes: {$ref: "#/components/schemas/Strings", description: The default is every scope of the protocol's.}
        service: {type: boolean, description: "A machine's key, which can never vote."}
      examples: [{subject: shop, scopes: ["runs:create", "runs:read"], service: true}]

    Key:
      type: object
      additionalProperties: false
      required: [keyId, tenant, subject, scopes, service, createdAt]
      properties:
        keyId: {type: string}
        key: {type: string, description: Only when it is issued.}
        tenant: {type: string}
        subject: {type: string}
        scopes: {$ref: "#/components/schemas/Strings"}
        service: {type: boolean}
        createdAt: {$ref: "#/components/schemas/Time"}
        revokedAt: {$ref: "#/components/schemas/Time"}
      examples:
        - &key
          keyId: 7fKq2Ld9
          tenant: acme
          subject: shop
          scopes: ["runs:create", "runs:read"]
          service: true
          createdAt: "2027-01-04T09:30:00.000Z"

    KeyPage:
      type: object
      additionalProperties: false
      required: [keys]
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
      examples: [{keys: [*key]}]

    AuditEntry:
      type: object
      additionalProperties: false
      required: [seq, at, tenant, actor, action, prevHash]
      properties:
        seq: {type: integer}
        at: {$ref: "#/components/schemas/Time"}
        tenant: {type: string}
        actor: {type: string}
        action: {type: string}
        target: {type: string}
        surface: {type: string}
        detail: {type: string}
        title: {type: string, description: That of the interrupt which the entry is about.}
        revision: {type: integer, description: "The revision that a voter saw. spec/audit.md defines the digests."}
        digest: {type: string}
        editedTitle: {type: string}
        editedDigest: {type: string}
        events: {type: integer}
        eventsDigest: {type: string}
        prevHash: {type: [string, "null"]}

    AuditPage:
      type: object
      additionalProperties: false
      required: [entries]
      properties:
        entries: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
        indexing: {$ref: "#/components/schemas/Indexing"}
      examples:
        - entries: [{seq: 41, at: "2027-01-04T09:41:00.000Z", tenant: acme, actor: ana, action: workflow.put, target: refund, surface: api, prevHash: 9f2c41d7}]

    AskForToolCall:
      type: object
      additionalProperties: false
      required: [workflowId, server, tool, arguments]
      properties:
        workflowId: {$ref: "#/components/schemas/Name"}
        server: {type: string, minLength: 1, maxLength: 200}
        fingerprint: {type: string, maxLength: 200, description: Tells the server from another of the same name.}
        tool: {type: string, minLength: 1, maxLength: 200}
        description: {type: string}
        schema: {type: object, additionalProperties: true, description: The tool's input schema.}
        arguments: {type: object, additionalProperties: true}
        timeout: {type: string, description: "Such as `2h` or `3d`."}
      examples: [{workflowId: approval, server: files, tool: delete_file, arguments: {path: old.csv}, timeout: 2h}]

    WithdrawToolCall:
      type: object
      additionalProperties: false
      properties:
        mayReturn: {type: boolean, description: "Withdraw it in 2 minutes, unless it is joined by then."}
      examples: [{mayReturn: true}]

    ToolCall:
      type: object
      additionalProperties: false
      required: [runId, state, message]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        state: {type: string, enum: [waiting, questioned, completed, rejected, sent-back, timed-out, cancelled, failed]}
        message: {type: string, description: "What has happened and what to do next, for a model to read."}
        approvalId: {$ref: "#/components/schemas/Id"}
        outputs: {type: object, additionalProperties: true}
        impatient: {type: boolean, description: The caller's client has timed out on this call in spite of progress notifications.}
      examples:
        - runId: acme/0Tq7mXc4LbN9sVd2KpWz1e
          state: waiting
          message: The call waits for a person's approval.
          approvalId: acme/0Tq7nBv8GkS1yCw5ZrMi4a

    Callback:
      type: object
      description: Its token and its links are credentials, so keep them out of logs.
      additionalProperties: false
      required: [runId, event, token, intent, expiresAt, interruptUrl, approvalUrl, approvalId, notice]
      properties:
        runId: {$ref: "#/components/schemas/Id", description: The run that waits. It may be a child of the one that was given the `callbackUrl`.}
        event: {$ref: "#/components/schemas/InterruptEvent"}
        token: {type: string, description: "For `/interrupts/{token}`."}
        intent: {type: string, enum: [resolve, inspect], description: Whether the token can decide the interrupt or only read it.}
        expiresAt: {$ref: "#/components/schemas/Time", description: When the token expires.}
        interruptUrl: {type: string, description: A GET reads the interrupt and a POST answers it.}
        approvalUrl: {type: string, description: The page for a person.}
        approvalId: {$ref: "#/components/schemas/Id"}
        notice: {type: string, description: "Why it was sent: `request`, `reminder`, `escalation`, `stand-in`, `reassigned`, `edited`, `question`, `reply` or `outcome`. More may be added."}
        approver: {$ref: "#/components/schemas/Recipient", description: "In a personal notice, whom the token is bound to."}
        standingInFor: {$ref: "#/components/schemas/Person"}
        edit: {$ref: "#/components/schemas/ArtifactEdit"}
        message: {$ref: "#/components/schemas/Vote", description: The question or the reply.}
        outcome: {$ref: "#/components/schemas/Outcome"}
        votes: {type: array, items: {$ref: "#/components/schemas/Vote"}, description: In an `outcome` notice.}
      examples:
        - notice: request
          runId: acme/0Tq7mXc4LbN9sVd2KpWz1e
          approvalId: acme/0Tq7nBv8GkS1yCw5ZrMi4a
          event: {eventId: k3Jd8sLq0PzX5vNb2RtYw7, runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, type: interrupt.requested, nodeId: review, payload: *interrupt, timestamp: "2027-01-04T09:30:00.000Z", sequence: 2, schemaVersion: 1}
          token: ow2.hs256.k1.Y2xhaW1z.c2lnbmF0dXJl
          intent: resolve
          expiresAt: "2027-01-04T10:00:00.000Z"
          interruptUrl: "https://wophost.example.com/interrupts/ow2.hs256.k1.Y2xhaW1z.c2lnbmF0dXJl"
          approvalUrl: "https://wophost.example.com/approve/ow2.hs256.k1.Y2xhaW1z.c2lnbmF0dXJl"

    InterruptEvent:
      type: object
      description: The `Event` that raised an interrupt.
      additionalProperties: false
      required: [eventId, runId, type, nodeId, payload, timestamp, sequence, schemaVersion]
      properties:
        eventId: {type: string}
        runId: {$ref: "#/components/schemas/Id"}
        type: {type: string, enum: [interrupt.requested]}
        nodeId: {$ref: "#/components/schemas/NodeId"}
        payload: {$ref: "#/components/schemas/Interrupt"}
        timestamp: {$ref: "#/components/schemas/Time"}
        sequence: {type: integer, minimum: 0}
        schemaVersion: {type: integer, minimum: 1}
        engineVersion: {type: integer}
        causationId: {type: string}

    Recipient:
      type: object
      additionalProperties: false
      required: [id]
      properties:
        id: {type: string}
        name: {type: string}
        email: {type: string}

    ArtifactEdit:
      type: object
      description: How the artifact stands, once it differs from the event's.
      additionalProperties: false
      required: [revision, title]
      properties:
        revision: {type: integer}
        title: {type: string}
        artifact: {description: Any JSON.}

    EventMessage:
      type: object
      additionalProperties: false
      required: [runId, event]
      properties:
        runId: {$ref: "#/components/schemas/Id"}
        event: {$ref: "#/components/schemas/Event"}
      examples: [{runId: acme/0Tq7mXc4LbN9sVd2KpWz1e, event: *event}]

    PingMessage:
      type: object
      additionalProperties: false
      required: [type, webhookId]
      properties:
        type: {type: string, enum: [wophost.ping]}
        webhookId: {$ref: "#/components/schemas/Id"}
      examples: [{type: wophost.ping, webhookId: acme/0Tp2Fe6UhQ0tAx7NjLs3db}]

    Challenge:
      type: object
      additionalProperties: false
      required: [type, challenge]
      properties:
        type: {type: string, enum: [openwop.webhook.verification]}
        challenge: {type: string}
      examples: [{type: openwop.webhook.verification, challenge: 7GQXK2M4ZP5NVW3RTB6YHJCDAE}]

    ChallengeEcho:
      type: object
      required: [challenge]
      properties:
        challenge: {type: string}
      examples: [{challenge: 7GQXK2M4ZP5NVW3RTB6YHJCDAE}]

    Note:
      type: object
      additionalProperties: false
      required: [workflowId, nodeId, title, message]
      properties:
        workflowId: {$ref: "#/components/schemas/Name"}
        nodeId: {$ref: "#/components/schemas/NodeId"}
        title: {type: string}
        message: {type: string}

    NoteMessage:
      type: object
      additionalProperties: false
      required: [notice, runId, approver, note]
      properties:
        notice: {type: string, enum: [note]}
        runId: {$ref: "#/components/schemas/Id"}
        approver: {$ref: "#/components/schemas/Recipient"}
        note: {$ref: "#/components/schemas/Note"}
      examples:
        - notice: note
          runId: acme/0Tq7mXc4LbN9sVd2KpWz1e
          approver: {id: ana}
          note: {workflowId: refund, nodeId: tell, title: Refund paid, message: Order A-1001 got 900 back.}
