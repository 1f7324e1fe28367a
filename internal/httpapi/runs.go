package httpapi

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
)

func (s *Server) runHandlers() map[string]handler {
	return map[string]handler{
		"createRun":        runCommand(s.createRun, restedCreate),
		"getRun":           s.getRun,
		"getArtifact":      s.getArtifact,
		"pollRunEvents":    s.pollRunEvents,
		"streamRunEvents":  s.streamRunEvents,
		"cancelRun":        commandOn(s.Runs.Cancel),
		"pauseRun":         commandOn(s.Runs.Pause),
		"resumeRun":        commandOn(s.Runs.Resume),
		"forkRun":          commandOn(s.Runs.Fork),
		"retryRun":         commandOn(s.Runs.Retry),
		"previewRetry":     query(s.previewRetry),
		"createAnnotation": commandOn(s.Runs.Annotate),
		"bulkCancelRuns":   commandBy(s.Runs.BulkCancel),
		"listRuns":         query(func(c *call) (runs.Page, error) { return s.Runs.List(c.ctx, c.tenant, c.runFilter()) }),
		"listRunSummaries": query(s.listRunSummaries),
		"diffRun":          query(func(c *call) (runs.Diff, error) { return s.Runs.Diff(c.ctx, c.id, c.arg("against").id) }),
		"getRunEffects":    query(func(c *call) (runs.Ledger, error) { return s.Runs.Effects(c.ctx, c.id) }),
		"getRunWaits":      query(func(c *call) (runs.Waits, error) { return s.Runs.Waits(c.ctx, c.caller, c.id) }),
		"listAnnotations":  query(func(c *call) (runs.Annotations, error) { return s.Runs.Annotations(c.ctx, c.id) }),
	}
}

// createRunBody adds the members that belong to families which this host does
// not serve. They are refused by name, never ignored.
type createRunBody struct {
	runs.CreateRequest
	Residency  jsontext.Value            `json:"residency"`
	RunSecrets jsontext.Value            `json:"runSecrets"`
	Evaluation map[string]jsontext.Value `json:",embed"`
}

func (s *Server) createRun(c *call, body createRunBody, ack store.Ack[runs.Created]) (none runs.Created, err error) {
	switch {
	case c.arg("OpenWOP-Force-Engine-Version").text != "":
		return none, fault.New(fault.ForceEngineForbidden, "only a test key may force an engine version, and this host issues none")
	case len(body.Evaluation) > 0:
		return none, notProvided("agents.evalSuite", "this host runs no evaluations")
	case body.Residency != nil:
		return none, notProvided("dataResidency", "this host makes no promise of a region")
	case body.RunSecrets != nil:
		return none, fault.Invalid("runSecrets", "this host takes no runSecrets; keep secrets under /admin/secrets")
	case body.WorkflowID == "":
		return none, fault.Invalid("workflowId", "workflowId is required")
	}
	if c.preference("handling") == "strict" {
		if err := s.refuseUndeclared(c, body.CreateRequest); err != nil {
			return none, err
		}
	}
	body.Dedup = c.arg("OpenWOP-Dedup").text != ""
	return s.Runs.Create(c.ctx, c.caller, body.CreateRequest, ack)
}

func (s *Server) refuseUndeclared(c *call, request runs.CreateRequest) error {
	wf, err := s.Workflows.Startable(c.ctx, c.tenant, request.WorkflowID)
	if err != nil || request.Inputs == nil {
		return err
	}
	inputs, err := expr.Plain(request.Inputs).Members()
	if err != nil {
		return err
	}
	return wf.RefuseUndeclared(inputs)
}

func notProvided(capability, message string) error {
	return fault.New(fault.CapabilityNotProvided, message).With(fault.Details{RequiredCapability: capability})
}

func (s *Server) getRun(c *call) error {
	snapshot, err := s.Runs.Get(c.ctx, c.id)
	if err != nil || c.unchanged(strconv.FormatInt(snapshot.LastSequence, 10)+"-"+string(snapshot.Status)) {
		return err
	}
	return respond(c, &snapshot, nil)
}

func (c *call) runFilter() runs.Filter {
	return runs.Filter{
		WorkflowID: c.arg("workflowId").text, Status: runs.Status(c.arg("status").text), Tag: c.arg("tag").text,
		Limit: c.limit(), Cursor: c.cursor(),
	}
}
