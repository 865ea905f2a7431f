import asyncio

from node.context import Context, Task
from node.services.home import SETTING, GetSetting, ListSettings, SetPassphrase, SetSetting, SettingInfo
from node.state.changes import after
from node.state.settings import LLM_KEY, SETTINGS


def list_settings(ctx: Context, action: ListSettings) -> list[SettingInfo]:
    return [_info(ctx, key) for key in SETTINGS]


def get_setting(ctx: Context, action: GetSetting) -> SettingInfo:
    return _info(ctx, action.key)


def set_setting(ctx: Context, action: SetSetting) -> SettingInfo:
    if action.key == LLM_KEY:  # not noted as a change, so no mirror, archive or other device gets it
        ctx.settings.set_llm_key(action.value.strip(), ctx.sealer)
    else:
        ctx.settings.set(action.key, action.value, after(ctx.settings.chosen_at(action.key), ctx.now))
        ctx.changes.note(SETTING, action.key.encode())
    return _info(ctx, action.key)


def _info(ctx: Context, key: str) -> SettingInfo:
    value = (ctx.settings.llm_key(ctx.sealer) and "(set)") if key == LLM_KEY else ctx.settings.get(key)
    return SettingInfo(key, value, SETTINGS[key].help)


async def set_passphrase(task: Task, action: SetPassphrase) -> None:
    try:
        await asyncio.to_thread(task.node.keys.protect, action.passphrase)
    except OSError as error:
        raise task.node.home.trouble(error) from None
