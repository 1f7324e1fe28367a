package httpapi

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/api"
	"github.com/wophost/wophost/internal/discovery"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/oidc"
	"github.com/wophost/wophost/spec"
)

const resourceMetadataPath = "/.well-known/oauth-protected-resource"

type health struct {
	Status string `json:"status"`
}

var healthy = health{Status: "ok"}

func (s *Server) hostHandlers() map[string]handler {
	return map[string]handler{
		"getCapabilities":   published(s.describe),
		"getOpenApiSpec":    published(api.JSON),
		"getWorkflowSchema": published(func() ([]byte, error) { return spec.WorkflowSchema, nil }),
		"getEffectSeamManifest": query(func(*call) (discovery.SeamManifest, error) {
			return discovery.Seams(s.SendsMail)
		}),
		"getResourceMetadata": query(func(*call) (none oidc.ResourceMetadata, err error) {
			if s.Login == nil {
				return none, fault.New(fault.NotFound, "this host has no identity provider; it takes API keys")
			}
			return s.Login.ResourceMetadata(s.PublicURL), nil
		}),
		"getHealth": query(func(*call) (health, error) { return healthy, nil }),
		"getReadiness": query(func(c *call) (health, error) {
			if s.serving.Err() != nil {
				return healthy, &fault.Error{Code: fault.Unavailable, Message: "the host is shutting down", RetryAfter: retryAfterOverload}
			}
			return healthy, s.DB.Check(c.ctx)
		}),
	}
}

func (s *Server) describe() ([]byte, error) {
	return json.Marshal(discovery.Describe(discovery.Host{
		Version: s.Version, PublicURL: s.PublicURL, Fixtures: s.Workflows.Fixtures(), Webhooks: s.Webhooks.Facet(), AuditKey: s.Audit.PublicKey(), Login: s.Login,
		UnguardedCallbacks: !s.Webhooks.GuardsCallbacks(),
		MaxBodyBytes:       maxBodyBytes, MaxInFlight: s.MaxInFlight, RetryAfterOverload: retryAfterOverload, Retention: s.Retention,
		SendsTraces: s.Tracer != nil,
	}))
}

// published declares a document that is built when first asked for, and then never changes.
func published(build func() ([]byte, error)) handler {
	var version string
	load := sync.OnceValues(func() ([]byte, error) {
		text, err := build()
		digest := sha256.Sum256(text)
		version = hex.EncodeToString(digest[:16])
		return text, err
	})
	return func(c *call) error {
		text, err := load()
		if err != nil || c.unchanged(version) {
			return err
		}
		return c.sendJSON(http.StatusOK, text)
	}
}
