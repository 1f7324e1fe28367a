# Pay an invoice that Stripe reports. A manager approves each one, and finance too above the limit.
id: invoice
constants: {limit: 10000}
variables:
  - {name: invoiceId, type: string, required: true}
  - {name: vendorId, type: string, required: true}
  - {name: requester, type: string, required: true}
  - {name: amount, type: number, required: true, minimum: 0.01}
  - {name: currency, type: string, required: true, enum: [eur]}
triggers:
  - id: stripe
    type: webhook
    config:
      verify: stripe
      when: body.type == "invoice.finalized"
      inputs:
        invoiceId: body.data.object.id
        vendorId: body.data.object.metadata.vendor
        requester: body.data.object.metadata.requester
        amount: body.data.object.amount_due / 100
        currency: body.data.object.currency
nodes:
  - id: vendor
    type: core.openwop.http.fetch
    config: {url: "https://api.example.com/vendors/${vendorId}", auth: {type: oauth2, provider: vendors}}
  - id: manager
    type: core.approvalGate
    config: &request
      title: Pay ${amount} EUR to ${nodes.vendor.body.name}?
      artifactData: {invoice: "${invoiceId}", amount: "${amount}", iban: "${nodes.vendor.body.iban}"}
      approverGroupRefs: [managers]
      excludeApprovers: ["${requester}"]
      escalate: [{after: 2d, approverGroupRefs: [directors]}]
      timeout: 5d
  - id: finance
    type: core.approvalGate
    config:
      <<: *request
      approverGroupRefs: [finance]
      excludeApprovers: ["${requester}", "${nodes.manager.approvedBy}"]
  - id: pay
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://payments.example.com/v1/transfers
      headers: {Authorization: "Bearer ${secrets.PAYMENTS_KEY}"}
      body: ${nodes.manager.artifact}
      businessKey: invoice-${invoiceId}
  - id: tell
    type: wophost.notify
    config: {to: "${requester}", title: "Invoice ${invoiceId} is paid"}
edges:
  - vendor -> manager
  - {from: manager, to: pay, condition: amount <= limit}
  - {from: manager, to: finance, condition: amount > limit}
  - finance -> pay -> tell
