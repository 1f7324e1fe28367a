package apply

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/registry"
)

func (p *Plan) workflows(ctx context.Context, f *Folder) error {
	if f.Workflows == nil {
		return nil
	}
	listed, err := listAll[registry.Summary](ctx, p.host, "/admin/workflows", "workflows")
	if err != nil {
		return err
	}
	wanted, held := map[string]*workflow.Workflow{}, map[string]registry.Summary{}
	for _, wf := range f.Workflows {
		wanted[wf.ID] = wf
	}
	for _, summary := range listed {
		held[summary.ID] = summary
		if wanted[summary.ID] == nil && summary.Source == registry.SourceTenant {
			p.extra("workflow", summary.ID, client.Path("admin", "workflows", summary.ID))
		}
	}
	// Children go first, since the host judges a parent with the children that it has.
	var visit func(id string)
	visit = func(id string) {
		wf := wanted[id]
		if wf == nil {
			return
		}
		delete(wanted, id)
		for _, child := range wf.Calls {
			visit(child)
		}
		p.workflow(wf, held[id])
	}
	for _, wf := range f.Workflows {
		visit(wf.ID)
	}
	return nil
}

func (p *Plan) workflow(wf *workflow.Workflow, held registry.Summary) {
	exists := held.ID != ""
	var differs []string
	if held.Hash != wf.Hash {
		if exists && held.Source != registry.SourceTenant {
			p.refused = append(p.refused, fmt.Errorf("%s: %s is a %s workflow of the host, which a tenant cannot change", wf.File, wf.ID, held.Source))
		}
		differs = []string{"definition"}
	}
	p.want("workflow", wf.ID, exists, differs, func(ctx context.Context, _ *Change) error {
		// The file as it was written, so that the host's complaints give its lines.
		source, err := os.ReadFile(wf.File)
		if err != nil {
			return err
		}
		return p.host.Call(ctx, client.Request{Method: http.MethodPut, Path: client.Path("admin", "workflows", wf.ID), Body: source, ContentType: "application/yaml"}, nil)
	})
}
