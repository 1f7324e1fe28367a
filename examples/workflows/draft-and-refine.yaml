# A writing service drafts a post. An editor may send it back three times, and
# the service sees every earlier draft with the feedback on it. What is
# published is the text as approved, the editor's own changes included.
id: draft-and-refine
variables:
  - {name: topic, type: string, required: true}
nodes:
  - id: draft
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://writer.example.com/drafts
      body:
        topic: ${topic}
        earlier: '${inputs.rounds.map(r, {"text": r.outputs.body.text, "feedback": r.refineFeedback})}'
      timeoutMs: 120000
  - id: review
    type: core.approvalGate
    config:
      title: Review the post on ${topic}
      artifactData: {text: "${nodes.draft.body.text}"}
      actions: [accept, edit-accept, refine, reject]
  - id: publish
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://blog.example.com/posts
      body: {title: "${topic}", text: "${nodes.review.artifact.text}"}
edges:
  - draft -> review -> publish
  - from: review
    to: draft
    loopback: {on: refine, maxIterations: 3, historyInput: rounds}
