from node.context import Context
from node.services.home import GetSetting, ListSettings, SetSetting, SettingInfo
from node.state.settings import SETTINGS


def list_settings(ctx: Context, action: ListSettings) -> list[SettingInfo]:
    return [_info(ctx, key) for key in SETTINGS]


def get_setting(ctx: Context, action: GetSetting) -> SettingInfo:
    return _info(ctx, action.key)


def set_setting(ctx: Context, action: SetSetting) -> SettingInfo:
    ctx.settings.set(action.key, action.value)
    return _info(ctx, action.key)


def _info(ctx: Context, key: str) -> SettingInfo:
    return SettingInfo(key, ctx.settings.get(key), SETTINGS[key].help)
