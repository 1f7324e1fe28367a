package runs

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

const (
	maxAnnotations     = 1000
	maxAnnotationBytes = 16 << 10
)

// AnnotationRequest is the body of POST /runs/{id}/annotations.
type AnnotationRequest struct {
	Target AnnotationTarget `json:"target"`
	Signal AnnotationSignal `json:"signal"`
	Note   string           `json:"note,omitempty"`
}

// AnnotationTarget is what an annotation is about.
type AnnotationTarget struct {
	RunID   ids.Bound `json:"runId,omitzero"`
	EventID string    `json:"eventId,omitempty"`
	NodeID  string    `json:"nodeId,omitempty"`
}

// AnnotationSignal is a rating, a label, a correction or a flag.
type AnnotationSignal struct {
	Kind       string  `json:"kind"`
	Rating     float64 `json:"rating,omitzero"`
	Label      string  `json:"label,omitempty"`
	Correction string  `json:"correction,omitempty"`
}

// Annotation is feedback on a run. It is no part of the run's log, so forks and diffs never see it.
type Annotation struct {
	AnnotationID string `json:"annotationId"`
	AnnotationRequest
	Actor struct {
		PrincipalRef string `json:"principalRef"`
	} `json:"actor"`
	CreatedAt string `json:"createdAt"`
}

// Annotations lists a run's annotations, oldest first.
type Annotations struct {
	Annotations []Annotation `json:"annotations"`
}

// credentials matches this host's keys, secrets and tokens, and the commonest shapes of other people's.
var credentials = regexp.MustCompile(`(?i:bearer\s+)[\w.~+/=-]{16,}|\b(?:wop_|whsec_|ow2\.|sk[-_]|gh[pousr]_|xox[abp]-|AKIA|eyJ)[\w.+/=-]{16,}`)

// Annotate records feedback on a run, which may have ended.
func (e *Engine) Annotate(ctx context.Context, caller auth.Principal, id ids.Bound, request AnnotationRequest, ack store.Ack[Annotation]) (Annotation, error) {
	if err := id.Within(caller.Tenant); err != nil {
		return Annotation{}, err
	}
	if err := e.tenants.CheckStorage(ctx, id.Tenant); err != nil {
		return Annotation{}, err
	}
	snapshot, err := e.Get(ctx, id)
	if err != nil {
		return Annotation{}, err
	}
	if err := request.check(snapshot); err != nil {
		return Annotation{}, err
	}
	for _, text := range []*string{&request.Note, &request.Signal.Label, &request.Signal.Correction} {
		*text = credentials.ReplaceAllLiteralString(*text, expr.Redacted)
	}
	request.Target.RunID = id
	key := e.db.NewKey()
	annotation := Annotation{
		AnnotationID: ids.New(id.Tenant, key).Opaque, AnnotationRequest: request, CreatedAt: stamp.Millis(e.db.Now().UnixMilli()),
	}
	annotation.Actor.PrincipalRef = caller.ID
	body, err := json.Marshal(annotation)
	if err != nil {
		return Annotation{}, err
	}
	var w store.Write
	w.MustChange(fault.New(fault.StorageLimitExceeded, fmt.Sprintf("a run holds at most %d annotations", maxAnnotations)),
		`INSERT INTO run_annotations (id, run_id, body) SELECT $1, $2, $3
		WHERE (SELECT count(*) FROM run_annotations WHERE run_id = $2) < $4`, key, id.Key(), body, maxAnnotations)
	e.tenants.Stored(&w, id.Tenant, len(body))
	e.audit.Record(&w, caller.Did("run.annotate", id.String(), request.Signal.Kind))
	return ack.Commit(ctx, e.db, &w, annotation)
}

func (request AnnotationRequest) check(run Snapshot) error {
	signal, target := request.Signal, request.Target
	sequence, err := strconv.ParseUint(strings.TrimPrefix(target.EventID, run.RunID.Opaque+"-"), 10, 63)
	switch {
	case signal.Kind == "rating" && signal.Rating == 0, signal.Kind == "label" && signal.Label == "",
		signal.Kind == "correction" && signal.Correction == "":
		return fault.Invalid("signal."+signal.Kind, fmt.Sprintf("a signal of the kind %s needs the field %[1]s", signal.Kind))
	case len(request.Note)+len(signal.Label)+len(signal.Correction) > maxAnnotationBytes:
		return fault.Invalid("note", fmt.Sprintf("an annotation holds at most %d bytes of text", maxAnnotationBytes))
	case target.NodeID != "" && run.Workflow.Node(target.NodeID) == nil:
		return fault.Invalid("target.nodeId", "the run has no such node")
	case target.EventID != "" && (err != nil || int64(sequence) > run.LastSequence || journal.EventID(run.RunID, int64(sequence)) != target.EventID):
		return fault.Invalid("target.eventId", "the run has no such event")
	}
	return nil
}

// Annotations returns a run's annotations.
func (e *Engine) Annotations(ctx context.Context, id ids.Bound) (Annotations, error) {
	if _, err := e.Read(ctx, id, machine.Never); err != nil {
		return Annotations{}, err
	}
	// They are not paged, and may come to tens of megabytes.
	bytes, err := store.Column[int64](e.db.QueryRow(ctx, `SELECT COALESCE(sum(length(body)), 0) FROM run_annotations WHERE run_id = $1`, id.Key()))
	if err == nil {
		err = e.HoldRoom(ctx, id.Tenant, bytes)
	}
	if err != nil {
		return Annotations{}, err
	}
	work := fair.Computation{Tenant: id.Tenant}
	defer work.Rest()
	// The turn is awaited between queries, so that no connection waits with it.
	const perQuery = 64
	var all []Annotation
	for after := int64(0); ; {
		if err := work.Pace(ctx); err != nil {
			return Annotations{}, err
		}
		some, err := store.Collect(ctx, e.db, func(row store.Row) (annotation Annotation, err error) {
			var body []byte
			if err = row.Scan(&after, &body); err == nil {
				err = json.Unmarshal(body, &annotation)
			}
			return annotation, err
		}, `SELECT id, body FROM run_annotations WHERE run_id = $1 AND id > $2 ORDER BY id LIMIT $3`, id.Key(), after, perQuery)
		if all = append(all, some...); err != nil || len(some) < perQuery {
			return Annotations{Annotations: all}, err
		}
	}
}
