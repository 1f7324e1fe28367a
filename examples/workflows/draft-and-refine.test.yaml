responses:
  draft:
    - body: {text: Otters swim.}
    - body: {text: Otters hold hands while they sleep.}
  publish: {status: 201}
cases:
  - name: the writer sees the feedback, and the editor's own words are published
    inputs: {topic: otters}
    steps:
      - {refine: review, comment: Too dry}
      - {edit: review, artifact: {text: Sea otters hold hands.}}
    expect:
      outcome: completed
      gates: [{outcome: sent-back}, {outcome: edited}]
      calls:
        - {node: draft, body: {earlier: []}}
        - {node: draft, body: {earlier: [{text: Otters swim., feedback: {text: Too dry}}]}}
        - {node: publish, body: {text: Sea otters hold hands.}}

  - name: a draft goes back three times at most
    inputs: {topic: otters}
    steps:
      - {refine: review, comment: Again}
      - {refine: review, comment: Again}
      - {refine: review, comment: Again}
      - {refine: review, comment: Again, refused: action must be one that this gate offers}
      - reject: review
    expect: {outcome: failed, calls: {draft: 4, publish: 0}}
