id: refund
name: Refund a customer
variables:
  - {name: customer, type: string, required: true}
  - {name: amount, type: number, required: true}
nodes:
  - id: review
    type: core.approvalGate
    config:
      title: Refund ${amount} to ${customer}?
      description: The parcel arrived damaged.
      artifactData: {customer: "${customer}", amount: "${amount}", currency: EUR}
      timeout: 24h
  - id: pay
    type: core.noop
edges:
  - review -> pay
