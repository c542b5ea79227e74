//! What an application finds once it is deployed.

use radii_testkit::unique;

use super::Outcome;
use crate::conformance::{Object, Site, assert_waited, was_put_back};

pub fn create_and_delete(site: &Site) -> Outcome {
    let shop = site.fixture("peers")?;
    assert!(shop.planned().contains(&"api".to_owned()));
    assert_eq!(site.objects(), [], "`check` or `plan` made something");

    shop.deploy();
    shop.assert_serves("api", "/env/MESSAGE", "first");
    site.assert_replicas("web", 1);
    site.assert_replicas("api", 1);

    shop.delete();
    site.assert_empty();
    Ok(())
}

pub fn reach_a_peer(site: &Site) -> Outcome {
    let shop = site.fixture("peers")?;
    shop.deploy();
    shop.assert_reaches("web", "PEER", "/env/MESSAGE", "first");
    shop.assert_reaches("api", "PEER", "/env/MESSAGE", "web");
    Ok(())
}

pub fn older_types(site: &Site) -> Outcome {
    let (mark, password) = password();
    let shop = site.deployment("older").with("password", &*password).checked()?;
    shop.deploy();
    shop.assert_reaches("web", "PEER", "/env/MESSAGE", "api");
    shop.assert_reaches("web", "CONNECTED", "/env/MESSAGE", "api");
    shop.assert_serves("web", "/env/STORED", &password);
    let mail = site.target.variable_name("CONNECTION_MAIL-OUT");
    shop.assert_serves("web", &format!("/env/{mail}_SENDER"), "shop@example.com");
    shop.assert_serves("web", &format!("/env/{mail}_KEY"), &password);
    site.assert_never_shown(&mark);
    shop.delete();
    site.assert_empty();
    Ok(())
}

/// A text that no quoting changes, and a password that holds it among awkward characters.
fn password() -> (String, String) {
    let mark = unique("hush");
    (mark.clone(), format!("{mark} 'a' \"b\" $c $$ \\ é\n"))
}

pub fn secret_as_a_variable(site: &Site) -> Outcome {
    let mut generated = Vec::new();
    for (mark, password) in [password(), password()] {
        let shop = site.deployment("secret-variable").with("password", &*password).checked()?;
        for verb in ["render", "plan"] {
            site.succeed(&mut shop.command(verb));
            site.succeed(&mut shop.plain_command(verb));
        }
        shop.deploy();
        shop.assert_serves("web", "/env/STORED", &password);
        shop.assert_serves("web", "/env/CONNECTION_STORE_password", &password);
        shop.assert_serves("web", "/env/INTERPOLATED", &format!("user:{password}"));
        generated.push(shop.page("web", "/env/GENERATED"));
        for verb in ["show", "status", "graph"] {
            site.succeed(shop.app(verb).args(["-o", "json"]));
        }
        let list = ["resource", "list", "-a", "shop", "-e", &site.environment, "-o", "json"];
        site.succeed(&mut site.radii(&list));
        site.assert_never_shown(&mark);
    }
    assert_eq!(generated[0], generated[1], "a `newGuid()` default changed between deploys");
    generated[0].iter().for_each(|secret| site.assert_never_shown(secret));
    Ok(())
}

pub fn secret_as_a_file(site: &Site) -> Outcome {
    for (mark, password) in [password(), password()] {
        let shop = site.deployment("secret-file").with("password", &*password).checked()?;
        shop.deploy();
        shop.assert_serves("web", "/file/etc/keys/password", &password);
        site.assert_never_shown(&mark);
    }
    site.deployment("secret-file").delete();
    site.assert_empty();
    Ok(())
}

pub fn route(site: &Site) -> Outcome {
    let shop = site.fixture("route")?;
    shop.deploy();
    shop.assert_serves("gateway", "/env/OF_WEB", "web");
    shop.assert_serves("gateway", "/env/OF_API", "first");
    shop.delete();
    site.assert_empty();
    Ok(())
}

pub fn older_gateway(site: &Site) -> Outcome {
    let shop = site.fixture("older-gateway")?;
    let url = shop.deploy()["outputs"]["url"].clone();
    shop.assert_serves("gateway", "/env/GATEWAY", url.as_str().unwrap());
    if let Some(echo) = shop.page("gateway", "/old/page?a=b") {
        assert_eq!(echo.lines().next(), Some("GET /echo/new/page?a=b"));
    }
    assert_eq!(shop.deploy()["outputs"]["url"], url);
    Ok(())
}

pub fn sidecar_and_init_container(site: &Site) -> Outcome {
    let shop = site.fixture("sidecar")?;
    shop.deploy();
    shop.assert_serves("web", "/file/scratch/note", "prepared");
    shop.assert_serves("web", "/fetch?url=http://127.0.0.1:3001/env/MESSAGE", "sidecar");
    shop.delete();
    site.assert_empty();
    Ok(())
}

pub fn job(site: &Site) -> Outcome {
    let shop = site.fixture("job")?;
    assert_waited(&site.exits(0, &mut shop.plain_command("deploy")), "job", "web");
    site.assert_replicas("web", 1);
    let finished = site.objects();
    shop.deploy();
    assert_eq!(site.objects(), finished, "an unchanged job ran again");

    let printed = shop.with("code", "7").fail();
    assert!(printed.contains("app was told to exit with 7"), "{printed}");
    assert!(!was_put_back(&printed, "job"), "{printed}");
    let serving = |all: Vec<Object>| {
        Vec::from_iter(all.into_iter().filter(|it| it.resource == "web" && it.replicas > 0))
    };
    assert_eq!(serving(site.objects()), serving(finished), "{printed}");
    shop.assert_serves("web", "/env/MESSAGE", "0");

    shop.deploy();
    shop.delete();
    site.assert_empty();
    Ok(())
}

pub fn built_image(site: &Site) -> Outcome {
    let mut shop = site.fixture("built")?;
    if let Some(base) = site.target.base_image() {
        shop = shop.with("image", base);
    }
    for message in ["first", "second"] {
        let shop = shop.with("message", message);
        shop.deploy();
        shop.assert_serves("web", "/env/MESSAGE", message);
        assert_eq!(shop.planned(), [""; 0]);
    }
    shop.delete();
    site.assert_empty();
    Ok(())
}

pub fn datastore(site: &Site) -> Outcome {
    let shop = site.fixture("datastore")?;
    let assert_redis = |command: &str, reply: &str| {
        let Some(address) = shop.page("web", "/env/CACHE") else { return };
        let replied =
            shop.send("web", "POST", &format!("/send/{address}"), &format!("{command}\r\n"));
        assert_eq!(replied.unwrap(), reply);
    };
    shop.deploy();
    shop.assert_serves("web", "/env/PLACE", &site.environment);
    shop.page("web", "/env/CACHE_URL").inspect(|url| assert!(url.starts_with("redis"), "{url}"));
    assert_redis("INCR visits", ":1\r\n");

    shop.with("message", "second").deploy();
    assert_redis("INCR visits", ":2\r\n");
    shop.delete();
    site.assert_empty();
    Ok(())
}

pub fn two_applications(site: &Site) -> Outcome {
    let one = site.fixture("peers")?.with("message", "one");
    let two = one.named("blog").with("message", "two");
    one.deploy();
    let of_one = site.objects();
    two.deploy();
    site.assert_replicas("api", 2);
    one.assert_reaches("web", "PEER", "/env/MESSAGE", "one");
    two.assert_reaches("web", "PEER", "/env/MESSAGE", "two");

    two.delete();
    site.assert_replicas("api", 1);
    assert_eq!(site.objects(), of_one);
    one.assert_reaches("web", "PEER", "/env/MESSAGE", "one");
    Ok(())
}
