package runs

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/store"
)

// checkVotes is the audit.VoteChecker.
func (e *Engine) checkVotes(ctx context.Context, votes []audit.Chained) (map[int64]string, error) {
	// A few at a time, so that no query holds a connection for long.
	const atOnce = 50
	all := map[int64]string{}
	for votes := range slices.Chunk(votes, atOnce) {
		// Requests are read first, so that a run which is pruned meanwhile does not seem to have lost one.
		differences, gone, err := e.interrupts.CheckVotes(ctx, votes)
		if err != nil {
			return nil, err
		}
		digests, err := e.eventsDigests(ctx, votes)
		if err != nil {
			return nil, err
		}
		for _, vote := range votes {
			switch digest, stored := digests[vote.Seq]; {
			case differences[vote.Seq] != "":
				all[vote.Seq] = differences[vote.Seq]
			case !stored:
			case gone[vote.Seq]:
				all[vote.Seq] = "the request " + vote.Target + " has been deleted from its run"
			case digest != vote.EventsDigest:
				all[vote.Seq] = "the stored run " + vote.Run().String() + " is not what it was at the vote"
			}
		}
	}
	return all, nil
}

var errReadEnough = errors.New("the rest is read in turns")

// eventsDigests works out each vote's EventsDigest again, by entry number, where its run is still stored.
func (e *Engine) eventsDigests(ctx context.Context, votes []audit.Chained) (map[int64]string, error) {
	of, digests := map[int64][]audit.Chained{}, map[int64]string{}
	var keys []int64
	for _, vote := range votes {
		key := vote.Run().Key()
		of[key], keys = append(of[key], vote), append(keys, key)
	}
	var current int64
	var check *voteCheck
	var reader journal.Reader
	// apart holds the runs with a value that could not be found from inside the query, and those past mostBytes.
	var apart []int64
	const mostBytes = 1 << 20
	read := 0
	err := e.db.Query(ctx, func(row store.Row) error {
		var key int64
		var lines []byte
		if err := row.Scan(&key, &lines); err != nil {
			return err
		}
		if read += len(lines); read > mostBytes {
			apart = append(apart, slices.DeleteFunc(slices.Collect(maps.Keys(of)), func(other int64) bool { return other < key })...)
			return errReadEnough
		}
		if key != current {
			current, check, reader = key, newVoteCheck(of[key], digests), journal.Reader{}
		}
		records, _ := journal.Parse(lines) // a row that is damaged adds nothing, and so shows in the digest
		for i := 0; i < len(records) && len(check.ahead) > 0; i++ {
			if reader.Fill(ctx, &records[i]) != nil {
				apart, check.ahead = append(apart, key), nil
			}
			check.add(records[i])
		}
		return nil
	}, `SELECT run_id, records FROM run_log WHERE run_id IN {keys}($1){/keys} ORDER BY run_id, last_sequence, version`, store.KeyList(keys))
	if errors.Is(err, errReadEnough) {
		err = nil
	}
	for i := 0; i < len(apart) && err == nil; i++ {
		err = e.digestApart(ctx, of[apart[i]], digests)
	}
	return digests, err
}

func (e *Engine) digestApart(ctx context.Context, votes []audit.Chained, digests map[int64]string) error {
	log := e.loader.Open(votes[0].Run())
	defer log.Close()
	for check := newVoteCheck(votes, digests); len(check.ahead) > 0; {
		switch record, ok, err := log.Read(ctx); {
		case ok:
			check.add(record)
		case fault.Is(err, fault.NotFound):
			for _, vote := range votes {
				delete(digests, vote.Seq)
			}
			return nil
		case loader.IsQuarantined(err):
			return nil
		default:
			return err
		}
	}
	return nil
}

// voteCheck follows one run's log, and notes its digest at each vote. That of a vote which is not reached is empty.
type voteCheck struct {
	ahead   []audit.Chained
	digest  *journal.Digest
	digests map[int64]string
}

func newVoteCheck(votes []audit.Chained, digests map[int64]string) *voteCheck {
	for _, vote := range votes {
		digests[vote.Seq] = ""
	}
	return &voteCheck{ahead: slices.Clone(votes), digest: journal.NewDigest(), digests: digests}
}

func (c *voteCheck) add(record journal.Record) {
	c.digest.Add(record)
	c.ahead = slices.DeleteFunc(c.ahead, func(vote audit.Chained) bool {
		if vote.Events == c.digest.Events && vote.Events > 0 {
			c.digests[vote.Seq] = c.digest.String()
		}
		return vote.Events <= c.digest.Events
	})
}
