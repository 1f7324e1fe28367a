package search

import (
	"context"
	"time"
)

// Dates are the earliest and the latest time of some rows, in Unix milliseconds.
// They serve a collection whose keys say nothing of time.
type Dates struct {
	Earliest int64 `json:"earliest"`
	Latest   int64 `json:"latest"`
}

func (d Dates) with(other Dates) Dates {
	if d == (Dates{}) {
		return other
	}
	return Dates{min(d.Earliest, other.Earliest), max(d.Latest, other.Latest)}
}

// Date notes the time of a row that has been added.
func (b *Batch) Date(collection Collection, at time.Time) {
	b.dates[collection] = b.dates[collection].with(Dates{at.UnixMilli(), at.UnixMilli()})
}

// Period is a span that holds rows from between a query's times.
type Period struct {
	Span
	// Whole says that it holds no others.
	Whole bool
}

// Periods returns those of a collection whose rows were dated and added in order, in that order.
func (x *Index) Periods(ctx context.Context, tenant string, collection Collection, query Query) (periods []Period, err error) {
	m, err := x.readManifest(ctx, tenant)
	if err != nil {
		return nil, err
	}
	for _, s := range m.of(collection) {
		earliest, latest := time.UnixMilli(s.Dates.Earliest), time.UnixMilli(s.Dates.Latest)
		if latest.Before(query.From) || !query.To.IsZero() && !earliest.Before(query.To) {
			continue
		}
		period := Period{Span{s.Least, s.Most + 1}, query.Covers(earliest) && query.Covers(latest)}
		if last := len(periods) - 1; last >= 0 && periods[last].Whole && period.Whole && periods[last].Below == period.Least {
			periods[last].Below = period.Below
		} else {
			periods = append(periods, period)
		}
	}
	return periods, nil
}
