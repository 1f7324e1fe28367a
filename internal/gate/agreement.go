package gate

import (
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// A resumeSchema lets approvers say more than yes, and the run goes on with the deciding
// response. So approvals add up only while they say the same.

// maxAnswerBytes bounds an answer that others have yet to agree to, since each response stores it again.
const maxAnswerBytes = 64 << 10

// answerIn returns the members of an approving response on which a quorum must agree, if it has any.
func (r Request) answerIn(members expr.Values, sensitive bool) expr.Value {
	if r.Policy.Quorum() == 1 {
		return expr.Value{}
	}
	members = maps.Clone(members)
	maps.DeleteFunc(members, func(name string, _ expr.Value) bool {
		_, isProtocols := memberActions[name]
		return isProtocols || r.Read != nil && !slices.Contains(r.Read, name)
	})
	switch {
	case len(members) == 0:
		return expr.Value{}
	case sensitive:
		return expr.Sensitive(members.Object().Real)
	}
	return members.Object()
}

func (b Ballot) standsFor(answer expr.Value) bool {
	if b.Answer.Real == nil || answer.Real == nil {
		return b.Answer.Real == nil && answer.Real == nil
	}
	return expr.Equal(b.Answer.Real, answer.Real)
}

// adopt makes an answer the standing one, and sets aside the approvals of any other. Rejections stand.
func (b *Ballot) adopt(answer expr.Value) {
	if b.standsFor(answer) {
		return
	}
	votes := b.Votes
	b.Answer, b.Votes, b.Superseded = answer, nil, slices.Clip(b.Superseded)
	for _, vote := range votes {
		if vote.Approves() {
			b.Superseded = append(b.Superseded, vote)
		} else {
			b.Votes = append(b.Votes, vote)
		}
	}
}
