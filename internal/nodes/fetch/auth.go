package fetch

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/secrets/oauth"
	"github.com/wophost/wophost/internal/workflow"
)

const authorizationHeader = "Authorization"

type authConfig struct {
	Type     string `json:"type" required:"" enum:"oauth2 basic"`
	Provider string `json:"provider" doc:"For oauth2, the name of a provider that the tenant has stored."`
	Username string `json:"username" doc:"For basic."`
	Password string `json:"password" doc:"For basic, as ${secrets.NAME}."`
}

// authTemplate has either a provider or a username and a password.
type authTemplate struct {
	provider           string
	username, password template
}

type storedAuth struct {
	Provider string `json:"provider,omitempty"`
	Username draft  `json:"username,omitempty"`
	Password draft  `json:"password,omitempty"`
}

func (f *node) compileAuth(spec workflow.NodeSpec, config *authConfig) {
	if config == nil {
		return
	}
	if _, isSet := f.headers[authorizationHeader]; isSet {
		spec.Problem("auth sets the Authorization header, so leave that out of headers", "auth")
	}
	if config.Type == "oauth2" {
		if oauth.CheckName(config.Provider) != nil || config.Username+config.Password != "" {
			spec.Problem("oauth2 takes only provider, the name under which `wophost oauth set` stored one", "auth")
		}
		f.auth = &authTemplate{provider: config.Provider}
		return
	}
	if config.Username+config.Password == "" || config.Provider != "" {
		spec.Problem("basic takes a username and a password", "auth")
	}
	f.auth = &authTemplate{
		username: compileTemplate(spec.SecretText(config.Username, "auth", "username"), inHeader),
		password: compileTemplate(spec.SecretText(config.Password, "auth", "password"), inHeader),
	}
	if written, isConstant := f.auth.password.constant(); isConstant && written != "" && !f.auth.username.namesSecret() {
		spec.Warn("whoever can read the workflow can read this password; store it, and write ${secrets.NAME}", "auth", "password")
	}
}

func (a *authTemplate) render(r *rendering) *storedAuth {
	if a == nil {
		return nil
	}
	return &storedAuth{Provider: a.provider, Username: a.username.render(r, "auth.username"), Password: a.password.render(r, "auth.password")}
}

// authorize sets the request's Authorization header. rejected is a token that the service has just refused.
func (f *node) authorize(ctx context.Context, request egress.Request, auth *storedAuth, keyring *keyring, rejected string) error {
	scheme, credential := "Bearer ", ""
	if auth.Provider != "" {
		var err error
		if credential, err = f.OAuth.Token(ctx, keyring.tenant, auth.Provider, request.URL, rejected); err != nil {
			return credentialFailure(err)
		}
	} else {
		username, password := keyring.complete(ctx, auth.Username), keyring.complete(ctx, auth.Password)
		if keyring.err != nil {
			return keyring.err
		}
		if strings.Contains(username, ":") {
			return &nodes.Failure{Code: fault.Validation, Message: "auth.username: it cannot hold a colon, where the service would take the password to begin"}
		}
		scheme, credential = "Basic ", base64.StdEncoding.EncodeToString([]byte(username+":"+password))
	}
	keyring.made = append(keyring.made, credential)
	request.Header.Set(authorizationHeader, scheme+credential)
	return nil
}

// send makes the request, and once more with a new token if the service refuses
// the first. The error is the egress client's, or a *nodes.Failure.
func (f *node) send(ctx context.Context, request egress.Request, auth *storedAuth, keyring *keyring) (egress.Response, error) {
	response, err := f.Egress.Do(ctx, request)
	if err != nil || response.Status != http.StatusUnauthorized || auth == nil || auth.Provider == "" {
		return response, err
	}
	if err := f.authorize(ctx, request, auth, keyring, keyring.made[0]); err != nil {
		return response, err
	}
	return f.Egress.Do(ctx, request)
}

// credentialFailure makes the node's failure of an error that is the tenant's or its provider's, and not the host's.
func credentialFailure(err error) error {
	for _, code := range []fault.Code{fault.CredentialNotFound, fault.CredentialForbidden, fault.EgressDenied, fault.UpstreamUnavailable} {
		if fault.Is(err, code) {
			return &nodes.Failure{Code: code, Message: fault.From(err).Message, Retryable: code == fault.UpstreamUnavailable}
		}
	}
	return err
}
