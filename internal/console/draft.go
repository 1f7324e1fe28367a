package console

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/console/form"
)

// A draft is a form that came when its session or its link had ended. It waits,
// sealed, in the browser, and fills the form again when that is next drawn. It
// is never sent on anyone's behalf.
const (
	draftCookie = "wophost-draft"
	draftLife   = 24 * time.Hour
	// draftField names what a form is about. A form without it leaves no draft.
	draftField = "draft"
	// A browser keeps 4,096 bytes of a cookie, with its name.
	maxDraftBytes = 4000
)

// unsent is what a page tells of a draft.
type unsent struct {
	// Texts is set instead of Kept for a draft too long for a cookie, so that it can be copied.
	Kept  bool
	Texts []string
}

var bookkeeping = []string{"csrf", onceField, pageField}

func (c *console) keepDraft(v *visit) {
	if !v.PostForm.Has(draftField) {
		return
	}
	draft := maps.Clone(v.PostForm)
	maps.DeleteFunc(draft, func(name string, _ []string) bool { return slices.Contains(bookkeeping, name) })
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.DefaultCompression) // the level is valid
	_, _ = io.WriteString(packer, draft.Encode())                   // a buffer takes every write
	_ = packer.Close()
	if sealed := c.seal(draftCookie, packed.Bytes()); len(sealed) <= maxDraftBytes {
		c.setCookie(v, draftCookie, sealed, draftLife)
		v.unsent = &unsent{Kept: true}
		return
	}
	v.unsent = &unsent{}
	for _, name := range slices.Sorted(maps.Keys(draft)) {
		const worthCopying = 40
		if text := form.Typed(draft, name); len(text) > worthCopying && name != draftField && name != definitionField && !isSecret(draft, name) {
			v.unsent.Texts = append(v.unsent.Texts, text)
		}
	}
}

// draft returns what was typed into the form about something, or nil.
func (c *console) draft(v *visit, about string) url.Values {
	packed, ok := c.unseal(draftCookie, c.readCookie(v, draftCookie))
	if !ok {
		return nil
	}
	text, _ := io.ReadAll(flate.NewReader(bytes.NewReader(packed))) // sealed, so it is as keepDraft wrote it
	draft, _ := url.ParseQuery(string(text))
	if draft.Get(draftField) != about {
		return nil
	}
	return draft
}

// dropDraft is for a form that has been taken.
func (c *console) dropDraft(v *visit) {
	if c.draft(v, v.PostForm.Get(draftField)) != nil {
		c.setCookie(v, draftCookie, "", -time.Second)
	}
}

// A secret field is followed by one of these names: the first marks it, and the
// second holds what was typed into it before a mistake.
const (
	secretPrefix = "secret."
	keptPrefix   = "kept."
)

func isSecret(sent url.Values, name string) bool {
	return sent.Has(secretPrefix+name) || strings.HasPrefix(name, keptPrefix)
}

// withSecrets returns what was sent, with each secret field that was left blank
// as it was typed before. The fields then carry their content, sealed.
func (c *console) withSecrets(v *visit, sent url.Values, fields []*form.Field) url.Values {
	sent = maps.Clone(sent)
	for _, f := range fields {
		if !f.Secret {
			continue
		}
		label := "console field " + v.viewer.Tenant + " " + v.viewer.Name() + " " + v.URL.Path + " " + f.Name
		if kept, ok := c.unseal(label, sent.Get(keptPrefix+f.Name)); ok && sent.Get(f.Name) == "" {
			sent.Set(f.Name, string(kept))
		}
		if typed := sent.Get(f.Name); typed != "" {
			f.Kept = c.seal(label, []byte(typed))
		}
	}
	return sent
}

func (c *console) seal(label string, plain []byte) string {
	return base64.RawURLEncoding.EncodeToString(c.Key.Seal(label, plain))
}

func (c *console) unseal(label, text string) ([]byte, bool) {
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // what is not base64 does not open
	plain, err := c.Key.Open(label, sealed)
	return plain, err == nil
}
