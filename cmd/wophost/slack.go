package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/slack"
)

const slackPath = "/admin/slack"

var slackFields = []column{
	{"Workspace", "teamName"}, {"Team", "team"}, {"Mode", "mode"}, {"Request URL", "requestUrl"}, {"Socket", "socket"}, {"Connected", "connectedAt"},
}

func slackCommand() *cobra.Command {
	status := calling(define("status", "Show the workspace that is connected", "wophost slack status"), slackFields, to(http.MethodGet, slackPath))
	disconnect := calling(define("disconnect", "Forget the app and its tokens", "wophost slack disconnect"), nil, to(http.MethodDelete, slackPath))
	unlink := calling(define("unlink APPROVER", "Take the Slack account off an approver's record", "wophost slack unlink ana"),
		nil, to(http.MethodDelete, slackPath+"/people/%s"))
	return group("slack", "Ask for approvals in Slack", slackManifestCommand(), slackConnectCommand(), slackLinkCommand(), unlink, status, disconnect)
}

func slackManifestCommand() *cobra.Command {
	cmd := define("manifest", "Print the manifest from which Slack makes the app", "wophost slack manifest", "wophost slack manifest --mode socket")
	mode := cmd.Flags().String("mode", "", "how clicks reach the host: request-url or socket (default: request-url if the host's public URL is https)")
	complete(cmd, "mode", slack.ModeRequestURL, slack.ModeSocket)
	return remote(cmd, func(cmd *cobra.Command, _ []string, c *client.Client) error {
		path := slackPath + "/manifest"
		if *mode != "" {
			path += "?" + url.Values{"mode": {*mode}}.Encode()
		}
		var manifest jsontext.Value
		if err := c.Get(cmd.Context(), path, &manifest); err != nil {
			return err
		}
		if err := manifest.Indent(jsontext.WithIndent("  ")); err != nil {
			return err
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), manifest)
		return err
	})
}

func slackConnectCommand() *cobra.Command {
	cmd := define("connect", "Connect the app; standard input has its bot token, and its signing secret or app-level token",
		"wophost slack connect < slack-credentials.txt")
	return calling(cmd, slackFields, func([]string) (client.Request, error) {
		given, err := readSecret(cmd)
		if err != nil {
			return client.Request{}, err
		}
		words := strings.Fields(given)
		if len(words) != 2 {
			return client.Request{}, usageErrorf("give two values with a space between them: the bot token (xoxb-…), and the signing secret or the app-level token (xapp-…)")
		}
		var credentials slack.Credentials
		for _, word := range words {
			switch {
			case strings.HasPrefix(word, "xox"):
				credentials.BotToken = word
			case strings.HasPrefix(word, "xapp-"):
				credentials.AppToken = word
			default:
				credentials.SigningSecret = word
			}
		}
		return client.Request{Method: http.MethodPut, Path: slackPath, Body: credentials}, nil
	})
}

func slackLinkCommand() *cobra.Command {
	cmd := define("link [APPROVER]", "Link an approver to their Slack account, which is found by their email address",
		"wophost slack link ana", "wophost slack link ben --user U024BE7LH", "wophost slack link --all")
	cmd.Args = cobra.MaximumNArgs(1)
	var request slack.LinkRequest
	cmd.Flags().StringVar(&request.User, "user", "", "their Slack member `id`, if their address there is another")
	all := cmd.Flags().Bool("all", false, "link every approver who has an email address and no Slack account yet")
	return remote(cmd, func(cmd *cobra.Command, people []string, c *client.Client) (err error) {
		if *all == (len(people) == 1) || *all && request.User != "" {
			return usageErrorf("name one approver, or give --all alone")
		}
		if *all {
			if err := c.Get(cmd.Context(), slackPath, nil); err != nil {
				return err
			}
			if people, err = unlinkedApprovers(cmd, c); err != nil {
				return err
			}
		}
		var linked []jsontext.Value
		for _, id := range people {
			switch one, err := linkPatiently(cmd, c, id, request); {
			case err == nil:
				linked = append(linked, one)
			case *all && fault.Is(err, fault.Validation):
				cmd.PrintErrf("%s was not linked: %s\n", printable(id), printable(fault.From(err).Message))
			default:
				return err
			}
		}
		if err := showList(cmd, linked, "Nobody was linked.", []column{{"APPROVER", "id"}, {"SLACK USER", "user"}, {"NAME IN SLACK", "name"}}); err != nil {
			return err
		}
		if len(linked) < len(people) {
			return exitError{code: exitFailure}
		}
		return nil
	})
}

func unlinkedApprovers(cmd *cobra.Command, c *client.Client) (people []string, _ error) {
	for path := "/admin/approvers"; ; {
		var page approvers.Page
		if err := c.Get(cmd.Context(), path, &page); err != nil {
			return nil, err
		}
		for _, person := range page.Approvers {
			if person.Email != "" && person.Slack == nil {
				people = append(people, person.ID)
			}
		}
		if page.NextCursor == "" {
			return people, nil
		}
		path = "/admin/approvers?" + url.Values{"cursor": {page.NextCursor}}.Encode()
	}
}

// linkPatiently waits out Slack's limit on look-ups, which a long list will reach.
func linkPatiently(cmd *cobra.Command, c *client.Client, id string, request slack.LinkRequest) (linked jsontext.Value, err error) {
	for {
		err = c.Call(cmd.Context(), client.Request{Method: http.MethodPut, Path: client.Path("admin", "slack", "people", id), Body: request}, &linked)
		if !fault.Is(err, fault.RateLimited) {
			return linked, err
		}
		select {
		case <-cmd.Context().Done():
			return nil, err
		case <-time.After(max(fault.From(err).RetryAfter, time.Second)):
		}
	}
}
