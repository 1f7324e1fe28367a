package main

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/secrets/oauth"
)

func oauthCommand() *cobra.Command {
	fields := []column{
		{"Name", "name"}, {"Token URL", "tokenUrl"}, {"Client", "clientId"}, {"Scopes", "scopes"}, {"Audience", "audience"}, {"Hosts", "hosts"}, {"Updated", "updatedAt"},
	}
	set := define("set NAME", "Store a provider; its client secret is read from standard input",
		"wophost oauth set vendors --token-url https://login.example.com/oauth/token --client-id wophost --scope vendors.read --host api.example.com < secret.txt")
	var request oauth.PutRequest
	f := set.Flags()
	f.StringVar(&request.TokenURL, "token-url", "", "the `URL` that issues tokens (required)")
	f.StringVar(&request.ClientID, "client-id", "", "the client's `id` (required)")
	f.StringSliceVar(&request.Scopes, "scope", nil, "the `scopes` to ask for")
	f.StringVar(&request.Audience, "audience", "", "the `API` that tokens are for, if the provider asks")
	f.StringSliceVar(&request.Hosts, "host", nil, "the only `hosts` that its tokens may be sent to; plain http needs an origin (required)")
	for _, flag := range []string{"token-url", "client-id", "host"} {
		require(set, flag)
	}
	calling(set, fields, func(args []string) (r client.Request, err error) {
		request.ClientSecret, err = readSecret(set)
		return client.Request{Method: http.MethodPut, Path: client.Path("admin", "oauth", args[0]), Body: request}, err
	})
	list := listing{path: "/admin/oauth", member: "providers", whenEmpty: "No providers. Store one with: wophost oauth set NAME", columns: headings(fields)}.
		command("List providers, without their secrets", "wophost oauth list")
	get := calling(define("get NAME", "Show a provider, without its secret", "wophost oauth get vendors"), fields, to(http.MethodGet, "/admin/oauth/%s"))
	remove := calling(define("delete NAME", "Remove a provider", "wophost oauth delete vendors"), nil, to(http.MethodDelete, "/admin/oauth/%s"))
	return group("oauth", "Manage the OAuth 2 clients that workflows call services as", set, list, get, remove)
}
