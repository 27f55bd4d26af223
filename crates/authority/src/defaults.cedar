// These two ask whatever an exception says.

@id("ci-change-asks")
@ask
permit (principal, action == Action::"effect", resource)
when { context.changes_ci };

@id("review-asks")
@ask
permit (principal, action == Action::"review", resource);

// The rest apply where no rule of the operator's does.

@id("sandboxed-work-is-free")
permit (principal, action in [Action::"check", Action::"model", Action::"tool"], resource);

@id("approved-in-advance")
permit (principal, action in [Action::"effect", Action::"undo"], resource)
when { context.auto };

@id("outside-effects-ask")
@ask
permit (principal, action in [Action::"effect", Action::"undo"], resource)
unless { context.auto };
