package audit

import (
	"context"
	"strings"

	"github.com/wophost/wophost/internal/ids"
)

// ActionVote is the action of a response to an interrupt.
const ActionVote = "vote"

// Seen is what an entry about an interrupt keeps of it. Only a vote has more than the title.
type Seen struct {
	Title    string
	Revision *int
	// Digest is that of the request as the voter was shown it.
	Digest string
	// EditedTitle and EditedDigest describe the request after the voter's own edit.
	EditedTitle, EditedDigest string
	// EventsDigest is that of the run's first Events events.
	Events       int64
	EventsDigest string
}

// RunSuffix ends the detail of an entry about an interrupt, and is followed by its run's id.
const RunSuffix = ", run "

// Run is the run of an entry about an interrupt.
func (c Chained) Run() ids.Bound {
	id, _ := ids.Parse(c.Detail[strings.LastIndexByte(c.Detail, ' ')+1:]) // zero for any other entry
	return id
}

// VoteChecker compares votes with what is stored of their requests and runs. It
// says what differs, by the entry's number, and nothing of a run that has been pruned.
type VoteChecker func(ctx context.Context, votes []Chained) (map[int64]string, error)

// CheckVotesWith makes Verify use check. Call it before the log is used.
func (l *Log) CheckVotesWith(check VoteChecker) { l.checkVotes = check }

// checkPendingVotes checks the votes that have been read since it last ran.
func (v *verifier) checkPendingVotes(ctx context.Context) error {
	votes := v.votes
	if v.votes = nil; len(votes) == 0 || v.checkVotes == nil {
		return nil
	}
	differences, err := v.checkVotes(ctx, votes)
	for _, vote := range votes {
		if what := differences[vote.Seq]; what != "" {
			v.report(Anomaly{AtSeq: vote.Seq, Kind: HashMismatch, Detail: what})
		}
	}
	return err
}
