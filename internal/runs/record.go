package runs

import (
	"context"
	"slices"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/runs/journal"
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

// eventsDigests works out each vote's EventsDigest again, by entry number, where its run is still stored.
func (e *Engine) eventsDigests(ctx context.Context, votes []audit.Chained) (map[int64]string, error) {
	of, digests := map[int64][]audit.Chained{}, map[int64]string{}
	var keys []int64
	for _, vote := range votes {
		key := vote.Run().Key()
		of[key], keys = append(of[key], vote), append(keys, key)
	}
	var current int64
	var digest *journal.Digest
	err := e.db.Query(ctx, func(row store.Row) error {
		var key int64
		var lines []byte
		if err := row.Scan(&key, &lines); err != nil {
			return err
		}
		if key != current {
			current, digest = key, journal.NewDigest()
			for _, vote := range of[key] {
				digests[vote.Seq] = ""
			}
		}
		records, _ := journal.Parse(lines) // a row that is damaged adds nothing, and so shows in the digest
		for _, record := range records {
			digest.Add(record)
			for _, vote := range of[key] {
				if vote.Events == digest.Events && vote.Events > 0 {
					digests[vote.Seq] = digest.String()
				}
			}
		}
		return nil
	}, `SELECT run_id, records FROM run_log WHERE run_id IN {keys}($1){/keys} ORDER BY run_id, last_sequence, version`, store.KeyList(keys))
	return digests, err
}
