# Check a refund; above 500, ask two people in finance; pay; tell the customer.
id: refund
triggers: [manual, webhook]
variables:
  - {name: refundId, type: string, required: true}
  - {name: email, type: string, required: true, sensitive: true}
nodes:
  - id: check
    type: core.openwop.http.fetch
    config:
      url: https://shop.example.com/refunds/${refundId}
  - id: approve
    type: core.approvalGate
    config:
      title: Refund ${nodes.check.body.amount} for ${refundId}
      artifactData: ${nodes.check.body}
      approverGroupRefs: [finance]
      requiredApprovals: 2
      forbidSelfApproval: true
      timeout: 3d
  - id: pay
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://payments.example.com/v1/refunds
      headers: {Authorization: "Bearer ${secrets.PAYMENTS_KEY}"}
      body: {refundId: "${refundId}", amount: "${nodes.check.body.amount}"}
      businessKey: refund-${refundId}
  - id: tell
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://mail.example.com/send
      body: {to: "${email}", text: "We have refunded ${nodes.check.body.amount}."}
      businessKey: refund-notice-${refundId}
edges:
  - {from: check, to: approve, condition: outputs.body.amount > 500}
  - {from: check, to: pay, condition: outputs.body.amount <= 500}
  - approve -> pay -> tell
