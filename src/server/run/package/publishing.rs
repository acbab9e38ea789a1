//! The scenarios about publishing: the check, versions, and what declares a skill.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::views::{Moment, Viewer};
use crate::server::check::package::publish;
use crate::server::check::package::{gate, scope};
use crate::server::probe::access_paths::skill_uri;
use crate::server::probe::{self, Client};
use crate::server::run::Run;
use crate::server::run::audit::side_listing;
use crate::server::run::loader::SkillLoader;
use crate::server::run::owner::Owner;
use crate::server::scenario::{Probe, Scenario};
use crate::server::target::ProvisionedHost;
use crate::skill::fixture::{Files, PackageName, Skill, Step, files_of, plain_skill_md};
use crate::skill::generate::{self, forms, limits, odd_files};
use crate::spec::rules;
use crate::util::secrets::quote;
use crate::wire::Method;

const GENERATED_CASES: usize = 40;
const REVISER: &str = "reviser";
const REGISTRAR: &str = "registrar";
const REGISTRY_SIZE: usize = 250;

impl Run<'_> {
    pub(super) async fn publishing(
        &self,
        provisioned: &ProvisionedHost<'_>,
        scenario: &Scenario,
    ) -> Result<Option<Value>> {
        let user = scenario.world.users.keys().next().context("the fixture has a user")?;
        if scenario.probe == Probe::Versions {
            return self.versions(provisioned, user).await.map(Some);
        }
        let generated = generate::skills(self.plan.seed).take(GENERATED_CASES);
        let loader = SkillLoader::on_host(provisioned, user, self.session).await?;
        match scenario.probe {
            Probe::Generated => loader.load_all(self.session, &generated.collect::<Vec<_>>()).await?,
            Probe::Limits => {
                let skills = [forms::all(), odd_files::all(), limits::allowed(), limits::refused()];
                loader.load_all(self.session, &skills.concat()).await?;
                self.refusals_with_the_flag_off(provisioned, user).await?;
                provisioned.sign_up(&[REVISER]).await?;
                self.later_versions(provisioned, REVISER).await?;
                self.invalid_new_versions(provisioned, REVISER).await?
            }
            _ => loader.load_all(self.session, &scenario.world.cases).await?,
        }
        Ok(None)
    }

    /// Each invalid skill goes in between two valid ones, and nothing of those packages may go live.
    async fn refusals_with_the_flag_off(&self, provisioned: &ProvisionedHost<'_>, user: &str) -> Result<()> {
        let (ledger, package) = (self.context.ledger, PackageName::new(user, "never-live"));
        provisioned.take(&Step::SetFlag { user: user.into(), on: false }).await?;
        provisioned.endpoint(user).await?;
        for skill in limits::refused() {
            let receipt = provisioned
                .publish(&package, &files_of([&Skill::plain("0-first"), &skill, &Skill::plain("zz")]))
                .await?;
            publish::refused(
                ledger,
                &skill,
                skill.broken_rule().unwrap_or_default(),
                &receipt,
                "with the owner's flag off, between two valid skills",
            );
        }
        provisioned.take(&Step::SetFlag { user: user.into(), on: true }).await?;
        let listing = side_listing(&Client::connect(&provisioned.endpoint(user).await?, self.context)?).await;
        if listing.paging.is_complete && !provisioned.model().packages.contains_key(&package) {
            let prefix = skill_uri(&provisioned.real(&package), "");
            publish::lists_nothing_below(
                ledger.about(&package.to_string()),
                rules::PKG_PUBLISH_2,
                &listing,
                &prefix,
            );
        }
        Ok(())
    }

    /// Versions that a host might take for one that it has seen, or check only in part.
    async fn later_versions(&self, provisioned: &ProvisionedHost<'_>, user: &str) -> Result<()> {
        let (ledger, package) = (self.context.ledger, PackageName::new(user, "later"));
        let [first, second] =
            ["The first version.", "The second version."].map(|words| Skill::described("zz", words));
        let elsewhere = [
            ("docs/skills/zz/SKILL.md", plain_skill_md("zz")),
            ("test/skills/Bad/SKILL.md", "No frontmatter.\n".into()),
            ("skills-old/bad/SKILL.md", "No frontmatter.\n".into()),
            ("SKILL.md", "No frontmatter.\n".into()),
        ];
        let elsewhere = elsewhere.map(|(path, text)| (path.into(), text.into())).into();
        let mut viewer = Viewer::new(provisioned, user, self.context.limits).await?;
        for (label, files) in [
            ("after a first version", files_of([&first])),
            ("after a second version", files_of([&second])),
            ("after a return to the first version", files_of([&first])),
            ("after a version with no skill below skills/", elsewhere),
            ("after a version with a skill again", files_of([&second])),
        ] {
            provisioned.take(&Step::publish(&package, &files)).await?;
            viewer.look(self.context, &Moment::new(label, &package, rules::PKG_PUBLISH_3)).await?;
        }
        let moved = Skill { folder: "moved".into(), ..second.clone() };
        for how in ["with the SKILL.md of a valid skill in another folder", "for the second time"] {
            let receipt = provisioned.publish(&package, &files_of([&moved])).await?;
            publish::refused(ledger, &moved, rules::SKILLS_URI_NAME_MATCHES.as_str(), &receipt, how);
        }
        let spoilt = second.with_file("SKILL.md", "---\nname: zz\n---\n");
        let many: Vec<_> =
            (0..REGISTRY_SIZE).map(|number| Skill::plain(&format!("skill-{number}"))).collect();
        let broken_rule = rules::FORMAT_DESCRIPTION_REQUIRED.as_str();
        // A host that takes no package so large need not name the bad skill in one.
        let valid = Step::publish(&package, &files_of(many.iter().chain([&first])));
        if provisioned.refusal_of(&[valid]).await?.is_none() {
            let receipt = provisioned.publish(&package, &files_of(many.iter().chain([&spoilt]))).await?;
            publish::refused(ledger, &spoilt, broken_rule, &receipt, "as the last skill of a package of 251");
        }
        Ok(())
    }

    /// A host may check less of a skill that is live already.
    async fn invalid_new_versions(&self, provisioned: &ProvisionedHost<'_>, user: &str) -> Result<()> {
        let package = PackageName::new(user, "once-valid");
        for skill in limits::with_invalid_skill_md() {
            provisioned.take(&Step::publish(&package, &files_of([&Skill::plain(&skill.folder)]))).await?;
            let receipt = provisioned.publish(&package, &files_of([&skill])).await?;
            let (rule, how) = (
                skill.broken_rule().unwrap_or_default(),
                "as a new version of a skill that was valid before",
            );
            publish::refused(self.context.ledger, &skill, rule, &receipt, how);
        }
        Ok(())
    }

    /// A long listing has every skill, and its cursors are good for no other user and no closed gate.
    async fn long_listing(
        &self,
        provisioned: &ProvisionedHost<'_>,
        registry: &PackageName,
        files: &Files,
    ) -> Result<()> {
        const STRANGER: &str = "stranger";
        let (ledger, real) = (self.context.ledger, provisioned.real(registry));
        let owner = Client::connect(&provisioned.endpoint(&registry.owner).await?, self.context)?;
        let pages = owner.listings().await;
        scope::is_listed(ledger, "a registry", (&real, files), &pages, false);
        owner
            .undeclared_cursors(&pages)
            .await
            .iter()
            .for_each(|page| gate::cell(ledger, "a cursor with no declaration", false, page));
        provisioned.sign_up(&[STRANGER]).await?;
        let stranger = Client::connect(&provisioned.endpoint(STRANGER).await?, self.context)?;
        let borrowed = stranger.borrow_cursors(&pages[..pages.len().min(4)]).await;
        scope::is_unlisted(ledger, "a registry", &real, &borrowed, " with another user's cursor");
        Ok(())
    }

    async fn versions(&self, provisioned: &ProvisionedHost<'_>, user: &str) -> Result<Value> {
        let ledger = self.context.ledger;
        let mut messages = serde_json::Map::new();
        let mut publish = async |what: &str, rule, package: &PackageName, files: Files, skills: &[Skill]| {
            let receipt = provisioned.publish(package, &files).await?;
            publish::is_published(ledger.about(what), rule, skills, &receipt);
            messages.insert(what.into(), quote(&receipt.message, 80).into());
            anyhow::Ok(Some(receipt).filter(|receipt| receipt.published))
        };
        let audit = async |package, skills: &[Skill], rule| {
            Owner::new(provisioned, user, self.context.limits)
                .await?
                .audit(package, self.session, ledger, skills, rule)
                .await
        };
        let [notes, bare, keyed] = ["notes", "bare", "keyed"].map(|slug| PackageName::new(user, slug));

        provisioned.take(&Step::SetFlag { user: user.into(), on: false }).await?;
        let first = [
            Skill::plain("lone"),
            Skill::plain("noted")
                .with_file("references/note.md", "The first body.\n")
                .with_bytes("logo.png", b"\x89PNG\0one".into()),
        ];
        let is_published =
            publish("with the flag off", rules::PKG_PUBLISH_1, &notes, files_of(&first), &first)
                .await?
                .is_some();
        provisioned.take(&Step::SetFlag { user: user.into(), on: true }).await?;
        if is_published {
            audit(&notes, &first, rules::PKG_LAYOUT_1).await?;
        }

        // SKILL.md stays as it is, which a host may take for no change.
        let second = [Skill::plain("noted")
            .with_file("references/note.md", "The second body.\n")
            .with_bytes("logo.png", b"\x89PNG\0two".into())
            .with_file("added.md", "New.\n")];
        if let Some(receipt) =
            publish("a second version", rules::PKG_PUBLISH_1, &notes, files_of(&second), &second).await?
        {
            audit(&notes, &second, rules::PKG_PUBLISH_3).await?;
            let client = Client::connect(&provisioned.endpoint(user).await?, self.context)?;
            let get = client
                .about(Method::SkillsGet, &skill_uri(&provisioned.real(&notes), "noted/SKILL.md"))
                .await;
            let entry = get.result().map(|result| &result["skill"]["resources"]);
            for index in receipt.index.iter().chain(entry) {
                for body in ["Follow the steps", "The second body"] {
                    publish::has_no_content(ledger.about("the index"), index, body);
                }
            }
        }

        publish("no skills folder", rules::PKG_PUBLISH_3, &bare, Files::new(), &[]).await?;
        let manifest = json!({"name": keyed, "kody": {"description": "Names a skill in its manifest.", "skills": ["elsewhere/hidden"]}});
        let files =
            [("package.json", manifest.to_string()), ("elsewhere/hidden/SKILL.md", plain_skill_md("hidden"))];
        // A host may refuse the key, or ignore it.
        provisioned.publish(&keyed, &files.map(|(path, text)| (path.into(), text.into())).into()).await?;
        let listing = side_listing(&Client::connect(&provisioned.endpoint(user).await?, self.context)?).await;
        for (package, folder, rule) in [
            (&bare, "", rules::PKG_PUBLISH_3),
            (&keyed, "", rules::PKG_LAYOUT_1),
            (&notes, "lone/", rules::PKG_PUBLISH_3),
        ]
        .into_iter()
        .filter(|_| listing.paging.is_complete)
        {
            publish::lists_nothing_below(
                ledger.about(&package.to_string()),
                rule,
                &listing,
                &skill_uri(&provisioned.real(package), folder),
            );
        }

        let many: Vec<_> =
            (1..=REGISTRY_SIZE).map(|number| Skill::plain(&format!("skill-{number}"))).collect();
        provisioned.sign_up(&[REGISTRAR]).await?;
        let registry = PackageName::new(REGISTRAR, "registry");
        let (what, files) = ("a registry", files_of(&many));
        let receipt = provisioned.publish(&registry, &files).await?;
        messages.insert(what.into(), quote(&receipt.message, 80).into());
        // The scenario of sizes finds out how many skills such a host takes.
        if receipt.published {
            publish::is_published(ledger.about(what), rules::PKG_LAYOUT_4, &many, &receipt);
            let mut viewer = Viewer::new(provisioned, REGISTRAR, self.context.limits).await?;
            viewer.skip_to_now();
            let moment = Moment::new("with a registry", &registry, rules::PKG_LAYOUT_4);
            // A listing that has lost skills would show nothing about its cursors.
            if self.goes_well(async |context: probe::Context<'_>| viewer.look(context, &moment).await).await?
            {
                self.long_listing(provisioned, &registry, &files).await?;
            }
        }
        Ok(messages.into())
    }
}
