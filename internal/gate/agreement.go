package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
)

// A resumeSchema lets approvers say more than yes, and the run goes on with the deciding
// response. So approvals add up only while they say the same.

// maxAnswerBytes bounds an answer that others have yet to agree to, since each response stores it again.
const maxAnswerBytes = 64 << 10

// ReplacesMember is the member in which a response names the answer that it may set aside.
const ReplacesMember = "replacesAnswer"

// isAnswer reports whether a quorum must agree on a member of a response.
func (r Request) isAnswer(member string) bool {
	_, isProtocols := memberActions[member]
	return !isProtocols && (r.Read == nil || slices.Contains(r.Read, member))
}

// answerIn returns the members of an approving response on which a quorum must agree, unless the gate takes none.
// To give none is the answer {}, which tells it from a vote of format 1, whose answer was not kept.
func (r Request) answerIn(members expr.Values, sensitive bool) expr.Value {
	mayReadAny := r.Read == nil || slices.ContainsFunc(r.Read, r.isAnswer)
	if r.Policy.Quorum() == 1 || !describesAny(r.ResumeSchema, r.isAnswer, mayReadAny) {
		return expr.Value{}
	}
	members = maps.Clone(members)
	maps.DeleteFunc(members, func(name string, _ expr.Value) bool { return !r.isAnswer(name) })
	if sensitive && len(members) > 0 {
		return expr.Sensitive(members.Object().Real)
	}
	return members.Object()
}

func isBare(answer expr.Value) bool { return answer.Real == nil || string(answer.Real) == "{}" }

// ShownAnswer is the standing answer as people see it, and nil if the approvals say no more than yes.
func (b Ballot) ShownAnswer() jsontext.Value {
	if isBare(b.Answer) {
		return nil
	}
	return b.Answer.Logged()
}

// AnswerID names the standing answer, if there is one. It is of the masked form, so it gives nothing to guess from.
func (b Ballot) AnswerID() string {
	if b.Answer.Real == nil {
		return ""
	}
	shown := b.Answer.Logged().Clone()
	_ = shown.Format(jsontext.ReorderRawObjects(true)) // storing it may respell its strings; it is valid JSON
	sum := sha256.Sum256(shown)
	return hex.EncodeToString(sum[:8])
}

// checkReplacing refuses an approval that would set the standing answer aside unawares: one that
// names another answer as that to replace, or that names none and gives none of its own.
func (b Ballot) checkReplacing(answer expr.Value, replaces *string) error {
	switch {
	case b.Answer.Real == nil, b.standsFor(answer), replaces == nil && !isBare(answer), replaces != nil && *replaces == b.AnswerID():
		return nil
	}
	return fault.New(fault.VersionConflict,
		"the approvals so far are for another answer; to agree, send the members of the approval's answer, or to set them aside, send its answerId as "+ReplacesMember).
		With(fault.Details{Field: "resumeValue." + ReplacesMember})
}

// IsOtherAnswer reports whether a vote was refused because another answer stands, so that a surface can say what to do there.
func IsOtherAnswer(err error) bool {
	return fault.Is(err, fault.VersionConflict) && fault.From(err).Details.Field == "resumeValue."+ReplacesMember
}

func (b Ballot) standsFor(answer expr.Value) bool {
	if b.Answer.Real == nil || answer.Real == nil {
		return b.Answer.Real == nil && answer.Real == nil
	}
	return expr.Equal(b.Answer.Real, answer.Real)
}

// adopt makes an answer the standing one, and sets aside the approvals of any other, or of an unknown one. Rejections stand.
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
