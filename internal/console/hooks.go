package console

import (
	"net/url"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/triggers"
)

const hooksPath = "/console/hooks"

func (c *console) hookRoutes(r *router) {
	const hook = hooksPath + "/{workflow}/{trigger}"
	r.setting("Hooks", hooksPath, c.listHooks, "listHooks")
	r.route("GET "+hook, c.showHook, "getHook", "listHookMessages")
	r.route("POST "+hook+"/secret", c.setHookSecret, "setHookSecret", "getHook", "listHookMessages")
	r.route("POST "+hook+"/rotate-secret", c.rotateHookSecret, "rotateHookSecret")
}

func hookPath(v *visit) string {
	return hooksPath + "/" + url.PathEscape(v.PathValue("workflow")) + "/" + url.PathEscape(v.PathValue("trigger"))
}

func (c *console) listHooks(v *visit) error {
	list, err := c.Triggers.List(v.Context(), v.viewer.Tenant)
	if err != nil {
		return err
	}
	return c.render(v, page{Template: "hooks", Title: "Hooks", Data: list})
}

type hookDetail struct {
	Hook   triggers.Hook
	Recent []triggers.Message
	Path   string
	Secret *form.Field
	// Changed says that the secret was just replaced, and Revealed that the viewer asked to see it.
	Changed, Revealed bool
}

func senderSecretField() *form.Field {
	return &form.Field{
		Name: "secret", Label: "The sender's signing secret", Control: form.Text, Secret: true, Required: true,
		Hint: "It replaces the present secret at once, and cannot be read back.",
	}
}

func (c *console) drawHook(v *visit, secret *form.Field, problem error) error {
	workflowID, triggerID := v.PathValue("workflow"), v.PathValue("trigger")
	hook, err := c.Triggers.Get(v.Context(), *v.viewer, workflowID, triggerID)
	if err != nil {
		return err
	}
	recent, err := c.Triggers.Recent(v.Context(), *v.viewer, workflowID, triggerID)
	if err != nil {
		return err
	}
	asked := v.URL.Query()
	detail := hookDetail{Hook: hook, Recent: recent.Messages, Path: hookPath(v), Secret: secret, Changed: asked.Has("changed"), Revealed: asked.Has("reveal")}
	return c.render(v, page{Template: "hook", Title: "Hook of " + workflowID, Problem: problem, Data: detail})
}

func (c *console) showHook(v *visit) error { return c.drawHook(v, senderSecretField(), nil) }

func (c *console) setHookSecret(v *visit) error {
	field := senderSecretField()
	request := triggers.SenderSecret{Secret: field.Text(v.PostForm)}
	_, err := once(c, v, func(ack store.Ack[triggers.Hook]) (none triggers.Hook, err error) {
		if err := form.Mistakes(field); err != nil {
			return none, err
		}
		return c.Triggers.SetSecret(v.Context(), *v.viewer, v.PathValue("workflow"), v.PathValue("trigger"), request, ack)
	})
	if err != nil {
		return c.drawHook(v, field, form.Blame(err, field))
	}
	return c.redirect(v, hookPath(v)+"?changed")
}

func (c *console) rotateHookSecret(v *visit) error {
	var rotation triggers.Rotation
	if v.PostForm.Has("leaked") {
		rotation.OverlapSeconds = new(int64(0))
	}
	_, err := once(c, v, func(ack store.Ack[triggers.Hook]) (triggers.Hook, error) {
		return c.Triggers.Rotate(v.Context(), *v.viewer, v.PathValue("workflow"), v.PathValue("trigger"), rotation, ack)
	})
	if err != nil {
		return err
	}
	return c.redirect(v, hookPath(v)+"?changed&reveal")
}
