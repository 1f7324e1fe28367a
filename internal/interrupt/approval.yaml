id: approval
name: Ask for approval
version: "1"
description: >-
  Asks the tenant's approvers group for a decision that the asker cannot make.
  The run also completes on an edit or a refine, so read the outcome from /approvals.
# Without this, a workflow that called it as a child would stop everyone from starting it.
triggers: [manual]
variables:
  - name: title
    type: string
    required: true
    description: What the approver is asked, in one line.
  - name: description
    type: string
    defaultValue: ""
    description: More that the approver should know.
  - name: artifact
    type: object
    defaultValue: {}
    description: What is to be approved. The approver may edit it.
  - name: schema
    type: object
    defaultValue: {}
    description: A JSON Schema that an edit must fit. Without one, an edit keeps the members and their types.
  - name: timeout
    type: string
    defaultValue: 24h
    description: How long to wait before rejecting, such as 90s, 2h or 3d.
nodes:
  - id: gate
    typeId: core.approvalGate
    name: Approval
    config:
      title: ${title}
      description: ${description}
      artifactData: ${artifact}
      artifactSchema: ${schema}
      actions: [accept, reject, edit-accept, refine, ask]
      approverGroupRefs: [approvers]
      forbidSelfApproval: true
      timeout: ${timeout}
