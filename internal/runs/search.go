package runs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/wophost/wophost/internal/search"
	"github.com/wophost/wophost/internal/store"
)

func (e *Engine) feedSearch() {
	e.audit.Index().Follow(e.Source())
	e.audit.Index().Follow(e.interrupts.Source(e.Words))
}

func (e *Engine) pruneSearch(ctx context.Context, before time.Time) error {
	index, below := e.audit.Index(), store.KeyAt(before)
	return errors.Join(index.Prune(ctx, search.Runs, "runs", below), index.Prune(ctx, search.Approvals, "interrupts", below))
}

// Summaries lists a tenant's runs. One whose definition computes no title has that of its first interrupt.
func (e *Engine) Summaries(ctx context.Context, tenant string, filter Filter) (SummaryPage, error) {
	page, err := e.Reader.Summaries(ctx, tenant, filter)
	var untitled []int64
	for _, summary := range page.Runs {
		if summary.Title == "" {
			untitled = append(untitled, summary.RunID.Key())
		}
	}
	if err != nil || untitled == nil {
		return page, err
	}
	titles, err := e.interrupts.FirstTitles(ctx, untitled)
	for i, summary := range page.Runs {
		page.Runs[i].Title = cmp.Or(summary.Title, titles[summary.RunID.Key()])
	}
	return page, err
}
