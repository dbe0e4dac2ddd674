package handlers

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

const maxUsers, maxUserBytes, maxSaltBytes = 50_000, 1000, 1000

// scramMechanisms are numbered as in these APIs, from 1.
var scramMechanisms = []string{config.ScramSHA256, config.ScramSHA512}

func (h *Handlers) describeUserSCRAMCredentials(_ context.Context, _ *wire.Call, req *kmsg.DescribeUserSCRAMCredentialsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeUserSCRAMCredentialsResponse)
	image := h.cluster.Image()
	var names []string
	for _, user := range req.Users {
		names = append(names, user.Name)
	}
	if len(names) == 0 {
		names = image.Users.Names()
	}
	for name, repeated := range distinct(names, func(name string) string { return name }) {
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name}
		switch {
		case repeated:
			result.ErrorCode, result.ErrorMessage = kerr.DuplicateResource.Code, new("the request names this user twice")
		case image.Users.Get(name) == nil:
			result.ErrorCode, result.ErrorMessage = kerr.ResourceNotFound.Code, new("this user has no SCRAM credential")
		}
		for i, mechanism := range scramMechanisms {
			if c, found := image.Credential(name, mechanism); found && !repeated {
				result.CredentialInfos = append(result.CredentialInfos,
					kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: int8(i + 1), Iterations: int32(c.Iterations)})
			}
		}
		resp.Results = append(resp.Results, result)
	}
	return resp
}

// credentialEdit is a deletion, or an upsertion if it has one.
type credentialEdit struct {
	user      string
	mechanism int8
	upsertion *kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	repeated  bool
}

// alterUserSCRAMCredentials makes one change to each user, and refuses those that it names twice.
func (h *Handlers) alterUserSCRAMCredentials(ctx context.Context, _ *wire.Call, req *kmsg.AlterUserSCRAMCredentialsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.AlterUserSCRAMCredentialsResponse)
	var all, edits []credentialEdit
	for _, deletion := range req.Deletions {
		all = append(all, credentialEdit{user: deletion.Name, mechanism: deletion.Mechanism})
	}
	for _, upsertion := range req.Upsertions {
		all = append(all, credentialEdit{user: upsertion.Name, mechanism: upsertion.Mechanism, upsertion: &upsertion})
	}
	for edit, repeated := range distinct(all, func(e credentialEdit) string { return e.user }) {
		edit.repeated = repeated
		edits = append(edits, edit)
	}
	ctx, cancel := adminContext(ctx, 0)
	defer cancel()
	for i, err := range h.commitEach(ctx, changesFor(edits, editCredential)) {
		resp.Results = append(resp.Results,
			kmsg.AlterUserSCRAMCredentialsResponseResult{User: edits[i].user, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return resp
}

func editCredential(d *metadata.Draft, e credentialEdit) error {
	switch {
	case e.repeated:
		return errcode.New(kerr.DuplicateResource, "a request can change a user only once")
	case e.user == "" || len(e.user) > maxUserBytes:
		return errcode.New(kerr.UnacceptableCredential, "a user's name has from 1 to %d bytes", maxUserBytes)
	case e.mechanism < 1 || int(e.mechanism) > len(scramMechanisms):
		return errcode.New(kerr.UnsupportedSaslMechanism, "there is no SCRAM mechanism %d", e.mechanism)
	}
	mechanism, u := scramMechanisms[e.mechanism-1], e.upsertion
	switch _, exists := d.Credential(e.user, mechanism); {
	case u == nil && !exists:
		return errcode.New(kerr.ResourceNotFound, "this user has no credential for %s", mechanism)
	case u == nil:
		d.PutCredential(e.user, mechanism, nil)
	case u.Iterations < auth.MinIterations || u.Iterations > auth.MaxIterations:
		return errcode.New(kerr.UnacceptableCredential, "a credential takes from %d to %d iterations", auth.MinIterations, auth.MaxIterations)
	case len(u.Salt) > maxSaltBytes:
		return errcode.New(kerr.UnacceptableCredential, "a salt has at most %d bytes", maxSaltBytes)
	case d.Users.Get(e.user) == nil && d.Users.Len() >= maxUsers:
		return errcode.New(kerr.PolicyViolation, "a cluster has at most %d SCRAM users", maxUsers)
	default:
		d.PutCredential(e.user, mechanism, auth.NewCredential(mechanism, slices.Clone(u.Salt), u.SaltedPassword, int(u.Iterations)))
	}
	return nil
}
